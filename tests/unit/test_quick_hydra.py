import pytest
import quick_hydra
from fairseq import options
from fairseq.dataclass import utils
from harness import ADVAUG, STOCK, augment, training_flags


@pytest.mark.parametrize(
    "flags", [STOCK, [*ADVAUG, *augment("swap"), "--arch=advaug_transformer_tiny"]]
)
def test_the_tests_shortcut_gives_hydras_own_configuration(flags, monkeypatch):
    def configured(*more):
        arguments = training_flags("data", *flags, *more)
        parsed = options.parse_args_and_arch(options.get_training_parser(), arguments)
        return repr(utils.convert_namespace_to_omegaconf(parsed))

    configured("--update-freq=3")  # It must leave nothing behind.
    quick = configured()
    monkeypatch.setattr(utils, "compose", quick_hydra.stock_compose)
    assert quick == configured()
