# Bash completion for harrow. It asks the program for every name, so the two cannot differ.
# shellcheck shell=bash

# The names that a listing indents by two spaces, below headings that match the argument.
_harrow_listed() {
    awk -v wanted="${1:-.}" '/^[^ ]/ { heading = $0 } /^  [^ ]/ && heading ~ wanted { print $1 }'
}

# _harrow_choices PROGRAM COMMAND WORD PREVIOUS
_harrow_choices() {
    case $4 in
    --device) echo auto cuda cpu && return ;;
    --gpus) echo all && return ;;
    --to) "$1" steps | _harrow_listed ^Exports && return ;;
    esac
    case $2:$3 in
    *:-*) "$1" "$2" --help | sed 's/srun .*//' | grep -oE -- '(^|[ [])--[a-z][a-z-]*' | tr -d ' [' | sort -u && echo --help ;;
    help:*) "$1" --help | _harrow_listed ;;
    steps:*) [ "$4" = --plugin ] || "$1" steps | _harrow_listed '^(Sources|Steps)' ;;
    run:* | submit:* | supervise:* | jobs:*) [ "$4" != "$2" ] || "$1" jobs | _harrow_listed ;;
    esac
}

_harrow() {
    local program=${1/#\~\//$HOME/} word=$2 previous=$3 choices
    [ "$previous" != = ] || previous=${COMP_WORDS[COMP_CWORD - 2]}
    if [ "$COMP_CWORD" -eq 1 ]; then
        choices="$("$program" --help 2>/dev/null | _harrow_listed) help --help --version"
    else
        choices=$(_harrow_choices "$program" "${COMP_WORDS[1]}" "$word" "$previous" 2>/dev/null)
    fi
    mapfile -t COMPREPLY < <(compgen -W "$choices" -- "$word")
    # A job may be a file as well as a shipped one.
    if [ "$COMP_CWORD" -eq 2 ] && [[ $previous =~ ^(run|submit|supervise)$ ]]; then
        compopt -o filenames 2>/dev/null
        mapfile -t -O ${#COMPREPLY[@]} COMPREPLY < <(compgen -f -- "$word")
    fi
}

complete -o default -F _harrow harrow
