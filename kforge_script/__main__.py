"""Where the `kforge` command starts."""

import gc


def main() -> None:
    # Collecting garbage among the imports, and again at exit, is a seventh of a short command.
    gc.set_threshold(100_000)
    from kforge_script.cli.main import main as run_command

    try:
        run_command()
    finally:
        gc.freeze()


if __name__ == "__main__":
    main()
