"""One file with both sides, as programs and spreadsheets save it. The text is synthetic."""

import bz2
import csv
import datetime
import gzip
import io
import itertools
import json
import lzma
import tracemalloc
from xml.sax.saxutils import escape

import openpyxl
import pytest
from harness import cli, contents, refusal

from fairseq_advaug.errors import UsageError
from fairseq_advaug.readers import find_text
from fairseq_advaug.readers.base import FileOptions

PAIRS = [
    ("Good morning, Ade.", "Ẹ káàárọ̀, Adé."),
    ('"Come," she said; I came.', 'Ó ní "wá".'),
    ('"Yes"', "Bẹ́ẹ̀ni <b> & \\"),
    ("NA", "=1+1"),
]


def table(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


def bare(rows):
    return "".join("\t".join(map(str, row)) + "\n" for row in rows)


def json_lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


def declared(source_lang, target_lang, source, target):
    return {"src_lang": source_lang, "tgt_lang": target_lang, "source": source, "target": target}


def workbook(*sheets):
    book, saved = openpyxl.Workbook(), io.BytesIO()  # Its first sheet stays empty.
    for number, rows in enumerate(sheets, start=1):
        sheet = book.create_sheet(f"part {number}")
        for row in rows:
            sheet.append(row)
        for cell in itertools.chain(*sheet.rows):
            cell.data_type = "s" if cell.data_type == "f" else cell.data_type
    book.save(saved)
    return saved.getvalue()


def unit(*variants):
    tuvs = (f'<tuv xml:lang="{lang}"><seg>{text}</seg></tuv>' for lang, text in variants)
    return f"<tu>{''.join(tuvs)}</tu>\n"


def tmx(*units, start='<!DOCTYPE tmx SYSTEM "tmx14.dtd">'):
    return f'{start}\n<tmx version="1.4"><header/><body>\n{"".join(units)}</body></tmx>'


def entity(definition, text):
    return tmx(unit(("en", text), ("yo", "b")), start=f"<!DOCTYPE tmx [{definition}]>")


TITLED = [("en", "yor"), *PAIRS]
BROKEN_CELLS = [(a.replace(" ", "\n"), b.replace(" ", "\t")) for a, b in PAIRS]
MEMORY = tmx(*(unit(("YO-ng", escape(b)), ("fr", "c"), ("en-US", escape(a))) for a, b in PAIRS))
EITHER_WAY = [declared("yor_Latn", "eng_Latn", b, a) for a, b in PAIRS[:3]]
EITHER_WAY.append(declared("en", "yo", *PAIRS[3]))
FORMS = {
    "bare.tsv": bare(PAIRS),
    "quoted.tsv": table(TITLED, delimiter="\t"),
    "all-quoted.tsv": table(TITLED, delimiter="\t", quoting=csv.QUOTE_ALL),
    "broken-cells.tsv": table(BROKEN_CELLS, delimiter="\t"),
    "tatoeba.tsv": bare((i, a, i + 9, b) for i, (a, b) in enumerate(PAIRS)),
    "attributed.txt": bare((a, b, f"CC-BY 2.0 #{i} (x)") for i, (a, b) in enumerate(PAIRS)) + "\n",
    "tagged.txt": bare(("eng", "yor", a, b) for a, b in PAIRS),
    "tagged-back.tsv": bare((i, "yor", b, "eng", a) for i, (a, b) in enumerate(PAIRS)),
    "joined.tsv": bare([*TITLED[:3], ("", ""), TITLED[0], *TITLED[3:]]),
    "excel.CSV": "\ufeff" + table(TITLED),
    "untitled.csv": table(BROKEN_CELLS),
    "semicolons.csv": table(PAIRS, delimiter=";"),
    "declared.csv": "sep=;\r\n" + table(TITLED, delimiter=";"),
    "generic.csv": table([("Target text", "Source text"), *(pair[::-1] for pair in PAIRS)]),
    "report.csv": table(
        [("My corpus",), (), ("", " Yoruba ", "note", "English (US)", "")]
        + [(i, b, "a note", a, "") for i, (a, b) in enumerate(PAIRS)]
    ),
    "flat.jsonl": json_lines({"id": 1, "yor_Latn": b, "eng_Latn": a} for a, b in PAIRS),
    "hub.json": json_lines({"id": "1", "translation": {"en": a, "yo": b}} for a, b in PAIRS),
    "declared.jsonl": json_lines(EITHER_WAY),
    "declared-rows.csv": table([EITHER_WAY[0].keys(), *(each.values() for each in EITHER_WAY)]),
    "bare.xlsx": workbook([(a.replace(" ", "_x000D_\n"), b) for a, b in PAIRS]),
    "field.XLSX": workbook(
        [("Read me first.",)],
        [("My corpus",), (), (None, "No.", "Yoruba", "English")]
        + [(None, i, b, a, *["ask again"] * (i == 2)) for i, (a, b) in enumerate(PAIRS)],
    ),
    "memory.tmx": MEMORY,
    "utf-16.tmx": MEMORY.encode("utf-16"),
    "memory.tmx.gz": gzip.compress(MEMORY.encode()),
    "table.csv.xz": lzma.compress(table(TITLED).encode()),
    "bare.tsv.bz2": bz2.compress(bare(PAIRS).encode()),
}


@pytest.fixture
def read(tmp_path):
    def pairs(name, content, langs=("en", "yor"), **options):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return list(
            find_text(str(tmp_path / name), "--trainpref", langs, FileOptions(**options)).pairs()
        )

    return pairs


@pytest.mark.parametrize("name", FORMS)
def test_every_form_gives_the_same_pairs(read, name):
    assert read(name, FORMS[name]) == PAIRS


def test_one_file_and_compressed_files_give_the_folder_of_two_files(tmp_path):
    for side, lang in enumerate(("en", "yor")):
        text = bare([pair[side]] for pair in PAIRS).encode()
        (tmp_path / f"plain.{lang}").write_bytes(text)
        (tmp_path / f"packed.{lang}.gz").write_bytes(gzip.compress(text))
    (tmp_path / "a,b.tmx").write_text(MEMORY)
    (tmp_path / "table").write_bytes(table(TITLED, delimiter="\t").encode("utf-16"))
    folders = []
    for name, *flags in (
        ("plain",),
        ("packed",),
        ("a,b.tmx",),
        ("table", "--format=tsv", "--encoding=utf-16"),
    ):
        splits = [f"--{split}pref={tmp_path / name}" for split in ("train", "valid", "test")]
        result = cli(
            "prepare",
            "-sen",
            "-tyor",
            *splits,
            f"--destdir={tmp_path / name}.data",
            "--keep-split",
            *flags,
        )
        assert result.returncode == 0, result.stderr
        folders.append(contents(tmp_path / f"{name}.data") | {"prepare.json": None})
    assert all(folder == folders[0] for folder in folders) and len(folders[0]) > 20


@pytest.mark.parametrize(
    ("name", "content", "options", "pairs"),
    [
        ("a.tsv", '"Hi."\tBáwo\n', {"quoting": "none"}, [('"Hi."', "Báwo")]),
        ("a.tsv", '"Hi, you"\tBáwo\n', {"quoting": "csv"}, [("Hi, you", "Báwo")]),
        (
            "a.tsv",
            '1\t"Go\tLọ\n2\tnow"\tbáyìí\n',
            {"quoting": "none"},
            [('"Go', "Lọ"), ('now"', "báyìí")],
        ),
        ("a.tsv", "One\tTwo\tThree\n", {"columns": ["3", "1"]}, [("Three", "One")]),
        (
            "a.tsv",
            "en\tyo\ta\tb\nen\tyo\tc\td\n",
            {"columns": ["3", "4"]},
            [("a", "b"), ("c", "d")],
        ),
        ("a.csv", "id,mine,yours\n1,Go,Lọ\n", {"columns": ["mine", "yours"]}, [("Go", "Lọ")]),
        ("a.csv", "original,translation\nGo,Lọ\n", {"header": True}, [("Go", "Lọ")]),
        ("a.tsv", bare([("Englisch", "Jorubisch"), *PAIRS]), {"header": True}, PAIRS),
        ("a.tsv", bare([("My corpus", ""), *PAIRS]), {"header": True}, PAIRS),
        ("a.csv", "English,Gẹ̀ẹ́sì\n", {"header": False}, [("English", "Gẹ̀ẹ́sì")]),
        ("a.csv", "Go, now;Lọ\n", {"delimiter": ";"}, [("Go, now", "Lọ")]),
        ("a.csv", "Café,Kàfé\n".encode("cp1252"), {"encoding": "cp1252"}, [("Café", "Kàfé")]),
        ("a.jsonl", '{"q": "Go", "a": "Lọ"}', {"columns": ["q", "a"]}, [("Go", "Lọ")]),
        (
            "a.tmx",
            tmx(unit(("en-US", "a"), ("en-GB", "b"), ("yo", "c"))),
            {"columns": ["en-GB", "yo"]},
            [("b", "c")],
        ),
    ],
)
def test_an_ambiguous_file_names_the_flag_that_settles_it(read, name, content, options, pairs):
    flag = next(iter(options))
    with pytest.raises(UsageError, match="not UTF-8" if flag == "encoding" else f"line .*--{flag}"):
        read(name, content)
    assert read(name, content, **options) == pairs


def test_a_quotation_that_spans_two_pairs_does_not_join_them(read):
    assert read("a.tsv", '"Go\tLọ\nnow\tbáyìí"\n') == [('"Go', "Lọ"), ("now", 'báyìí"')]


def test_words_that_start_like_a_languages_code_are_no_header(read):
    assert read("a.tsv", "es geht\tde nada\n", ("de", "es")) == [("es geht", "de nada")]


def test_quoting_is_judged_by_the_whole_file(read):
    rows = [("Go, now", "Lọ")] * 300
    assert read("a.tsv", bare([('"Hi!"', "Báwo"), *rows, PAIRS[1]]))[0][0] == '"Hi!"'
    assert read("a.tsv", bare([('"Hi!"', "Báwo"), *rows, ("a", '"b ""c"""')]))[0][0] == "Hi!"


def test_inline_codes_are_markup_and_units_without_a_side_are_counted(tmp_path):
    codes = '<bpt i="1">&lt;a title="<sub>x</sub>"></bpt>big<ept i="1">&lt;/a></ept>'
    first = unit(("en", f"A {codes} <hi>c&amp;t</hi><ph>&lt;br></ph>."), ("yo", "<![CDATA[<b>]]>"))
    first = first.replace("<tuv", "<note>no</note><tuv")
    (tmp_path / "a.tmx").write_text(tmx(first, unit(("en", "a"), ("fr", "b"))))
    text = find_text(str(tmp_path / "a.tmx"), "--trainpref", ("en", "yor"), FileOptions())
    assert list(text.pairs()) == [("A big c&t.", "<b>")]
    assert text.skipped == {"units without both en and yor": 1}


@pytest.mark.parametrize(
    ("segment", "text"),
    [
        ('First line<ph type="lb">&lt;br/></ph>second line', "First line second line"),
        ('Go.<ph x="1"/><ph x="2"/>Come (<ph/>now<ph/>).', "Go. Come (now)."),
        ("One<ept>&lt;/li></ept><bpt>&lt;li></bpt>two", "One two"),
        ("un<bpt>&lt;b></bpt>kind<ept>&lt;/b></ept>ly", "unkindly"),
        ('第一行<ph type="lb"/>第二行', "第一行第二行"),
    ],
)
def test_a_break_in_a_memory_parts_words(read, segment, text):
    assert read("a.tmx", tmx(unit(("en", segment), ("yo", "b")))) == [(text, "b")]


def test_a_workbooks_sheet_is_named_and_its_numbers_and_dates_are_text(read):
    book = workbook(PAIRS, [("en", "yor"), (12, 2.5), (datetime.datetime(2020, 1, 2), None)])
    assert read("a.xlsx", book, sheet="part 2") == [("12", "2.5"), ("2020-01-02", "")]


LONG = "word " * 20_001
NESTED = '<!ENTITY e0 "word ">' + "".join(
    f'<!ENTITY e{i + 1} "{f"&e{i};" * 10}">' for i in range(9)
)
BAD = {
    "short.tsv": ("Go!\tLọ!\nGo!\tLọ!\nalone\n", "line 3: 1 cell where the table has 2"),
    "wide.csv": ("en,yor\nGo,Lọ\nGo, now,Lọ\n", "line 3: 3 cells"),
    "open.csv": ('en,yor\n"a\nb",c\n"Go,Lọ\nx,y\n', "line 4: a quoted cell does not end"),
    "other.csv": ("de,fr\nGeh,Va\n", "line 1: 'de', 'fr' may be titles"),
    "mac.csv": ("en,yor\rGo,Lọ\r", "carriage return"),
    "long.tsv": (f"Go!\tLọ!\n{LONG}\tb\n", "line 2: longer than 100,000"),
    "word.csv": (f"en,yor\n{'a' * 5001},b\n", "line 2: more than 5,000 characters"),
    "cut.tsv.gz": (gzip.compress(bare(PAIRS).encode())[:-9], "damaged or cut short"),
    "list.json": ('[\n{"en": "a"}]', "line 1: not JSON"),
    "deep.jsonl": ("[" * 99_000, "line 1: not JSON"),
    "key.jsonl": ('{"en": "a", "yo": "b"}\n\n{"en": "a"}', "line 3: no key fits 'yor'"),
    "list.jsonl": ('{"en": ["a"], "yo": "b"}', "line 1: 'en' is not a string"),
    "half.jsonl": (r'{"en": "\ud83d", "yo": "b"}', "line 1: has half of a surrogate"),
    "long.jsonl": (json_lines([{"en": LONG, "yo": "b"}]), "line 1: longer than 100,000"),
    "cut.tmx": (MEMORY[:-30], "line 6: not well-formed"),
    "other.tmx": (tmx(unit(("de", "a"), ("fr", "b"))), "but has 'de', 'fr'"),
    "page.tmx": ("<html/>", "not <tmx>"),
    "undefined.tmx": (tmx(unit(("en", "a&nbsp;b"), ("yo", "b"))), "line 3: &nbsp; is defined"),
    "outside.tmx": (entity('<!ENTITY x SYSTEM "outside.txt">', "&x;"), "line 3: an entity"),
    "nested.tmx": (entity(NESTED, "&e9;"), "line 3: longer than 100,000"),
    "text.en": ("Go\n", "holds one language"),
    "book.ods": ("PK", "give --format"),
    "book.xlsx": ("PK", "no workbook"),
    "sheets.xlsx": (workbook(TITLED, PAIRS), "name one of them with --sheet"),
    "french.jsonl": (json_lines([declared("en", "fr", *PAIRS[0])]), "is in en and fr, not in"),
}


@pytest.mark.parametrize("name", BAD)
def test_a_bad_record_is_named_by_file_and_line(read, name):
    with pytest.raises(UsageError) as error:
        read(name, BAD[name][0])
    assert name in str(error.value) and BAD[name][1] in str(error.value)


def test_a_doctype_is_not_read_and_an_entity_of_the_file_is(read, tmp_path):
    (tmp_path / "tmx14.dtd").write_text("this is no DTD <")
    assert read("a.tmx", MEMORY) == PAIRS
    assert read("a.tmx", entity('<!ENTITY x "Ade">', "&x;")) == [("Ade", "b")]


@pytest.mark.parametrize(
    ("name", "start", "filling"),
    [
        ("a.tsv", "", "a"),
        ("a.csv", "en,yor\n", '"\n",'),
        ("a.jsonl", "", " "),
        ("a.tmx", '<tmx a="', "a"),
    ],
)
def test_what_a_compressed_file_expands_to_costs_little_memory(read, name, start, filling):
    packed = gzip.compress(start.encode()) + gzip.compress(filling.encode() * 2**20) * 100
    if name != "a.csv":  # Tracing its half a million cells would take seconds.
        tracemalloc.start()
    try:
        with pytest.raises(UsageError, match="longer than"):
            read(f"{name}.gz", packed)
        assert tracemalloc.get_traced_memory()[1] < 2**25
    finally:
        tracemalloc.stop()


def test_prepare_shows_each_columns_text_and_a_held_out_pair_without_a_side(tmp_path):
    (tmp_path / "a.tsv").write_text(bare([*PAIRS, ("Not yet translated.", "")]))
    splits = [f"--{split}pref={tmp_path / 'a.tsv'}" for split in ("train", "test")]
    said = cli(
        "prepare", "-syor", "-ten", *splits, "--destdir", tmp_path / "data", "--keep-split"
    ).stderr
    assert said.count("yor is column 1 ('Good morning, Ade.')") == 1
    assert "test: 1 of 5 pairs lack a side" in said and "a.tsv, line 5" in said


@pytest.mark.parametrize(
    ("flag", "message"),
    [("--quoting=none", "--quoting has no effect"), ("--encoding=x", "unknown")],
)
def test_a_flag_that_cannot_work_is_refused(text, tmp_path, flag, message):
    command = ["prepare", "-ssrc", "-ttgt", "--trainpref", text / "test", "--destdir", tmp_path]
    assert message in refusal(*command, flag)
