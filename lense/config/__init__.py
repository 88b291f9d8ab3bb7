"""Runtime settings. The pages, API, CLI and reference are generated from one declaration of each."""
