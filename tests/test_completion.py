"""Each shell loads its script and is asked what it would offer. The answers are held against --help."""

import os
import re
import shutil
import subprocess

import pytest

from helpers import OPWEAVE, run

COMMANDS = re.findall(r"^  ([a-z][-a-z]+)  ", run("--help").stdout, re.MULTILINE)

# Each gets a line, and prints a candidate a line.
ASK = {
    "bash": r"""
        source <(opweave completion bash)
        read -ra COMP_WORDS <<<"$0"
        [[ $0 == *" " ]] && COMP_WORDS+=("")
        COMP_CWORD=$((${#COMP_WORDS[@]} - 1))
        $(complete -p opweave | cut -d " " -f 3) opweave "${COMP_WORDS[-1]}" "${COMP_WORDS[-2]}"
        printf "%s\n" "${COMPREPLY[@]}"
    """,
    # zsh completes only on a terminal. All candidates go into the line, which is then run.
    "zsh": r"""
        zmodload zsh/zpty
        zpty shell zsh -f -i
        zpty -w shell 'autoload compinit; compinit -D -u; source <(opweave completion zsh)
          opweave() { print -rl -- ${@[$count,-1]} >.answer }
          zle -C all complete-word _generic; zstyle ":completion:all:*" completer _all_matches _complete
          zstyle ":completion:all:*" insert true; bindkey "^I" all'
        zpty -w shell "count=${#${(s: :)${:-$0.}}}; ((count--))"
        zpty -w shell "$0"$'\t'
        zpty -w shell exit
        zpty -r shell >/dev/null
        cat .answer
    """,
    "fish": "opweave completion fish | source; complete -C $argv[1] | cut -f 1",
}


@pytest.fixture(params=ASK)
def offers(request, tmp_path):
    shell = request.param
    if not shutil.which(shell):
        assert not os.environ.get("CI"), f"{shell} is not installed"
        pytest.skip(f"{shell} is not installed")
    for name in ("model.pt2", "more.yaml"):
        (tmp_path / name).touch()
    variables = {"PATH": f"{OPWEAVE.parent}:{os.environ['PATH']}", "HOME": str(tmp_path / ".home"), "TERM": "dumb"}

    def ask(line):
        command = [shell, "-c", ASK[shell], line]
        done = subprocess.run(command, cwd=tmp_path, env=variables, capture_output=True, text=True, timeout=60)
        return {word.rstrip("=") for word in done.stdout.split()}

    return ask


def test_the_commands(offers):
    assert {"export", "completion"} <= set(COMMANDS)
    assert offers("opweave ") == set(COMMANDS)
    assert offers("opweave -v ex") == {"export", "explain"}


def test_the_flags_of_each_command(offers):
    for words in [[], *([command] for command in COMMANDS)]:
        flags = re.findall(r"^(?:  -\w,)? {6,11}(--[-\w]+)", run(*words, "--help").stdout, re.MULTILINE)
        assert offers(" ".join(["opweave", *words, "--"])) == set(flags)


def test_files_only_where_one_may_stand(offers):
    assert offers("opweave export mo") == offers("opweave ops --config mo") == {"model.pt2", "more.yaml"}
    assert offers("opweave export --opset mo") | offers("opweave ops mo") <= {"mo"}


def test_another_shell():
    assert "name bash, zsh or fish" in run("completion", "csh", status=2).stderr
