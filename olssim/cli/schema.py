"""The `schema` command."""

from olssim.cli.commands import Plugins, load_plugins


def schema(plugins: Plugins = None) -> None:
    """Print the JSON Schema of configs, which gives editors completion."""
    from olssim.tools.schema import schema_text

    load_plugins(plugins)
    print(schema_text(), end="")
