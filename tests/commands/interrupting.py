"""Interrupting a command between two pieces of its work."""

from pathlib import Path

from _jaxquake import pieces


def interrupt_and_resume(main, line, monkeypatch):
    """Ctrl-C as the second piece begins. No piece may be computed twice."""
    kept, computed = pieces.Pieces.kept, []

    def watched(self, key, compute):
        def noted():
            computed.append(key)
            if len(computed) == 2:
                raise KeyboardInterrupt
            return compute()

        return kept(self, key, noted)

    monkeypatch.setattr(pieces.Pieces, "kept", watched)
    assert [main(line.split()), main(line.split())] == [130, 0]
    assert computed.count(computed[0]) == 1 and computed.count(computed[1]) == 2
    assert not any(Path("output").glob(".*"))
