"""Language models: frozen, joint and stand-alone ones, with their data, training and loading."""
