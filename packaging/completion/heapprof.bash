# Bash completion for heapprof. Verbs and options come from its --help.

_heapprof_offer() {
    mapfile -t COMPREPLY < <(compgen "$@" -- "$current")
}

_heapprof_offer_paths() {
    compopt -o filenames
    _heapprof_offer "$@"
}

# Prints the name that the help gives to an option's value, such as DIR, or nothing for a switch.
_heapprof_value_of() {
    awk -v option="$1" '$1 == option && $2 !~ /^[a-z]/ { print $2 }' <<<"$help"
}

_heapprof_complete_value() {
    case $1 in
    FILE | OLD | PATH) _heapprof_offer_paths -f ;;
    DIR) _heapprof_offer_paths -d ;;
    WHAT) _heapprof_offer -W 'function line file library thread pool state' ;;
    EVENT) _heapprof_offer -W 'cpu-clock page-faults cycles instructions cache-misses branch-misses' ;;
    NAME) _heapprof_offer -W '{alloc,inuse,temp,unreachable}_{objects,space} peak_space born_space' ;;
    esac
}

# Prints the position of the command that `run` or `cpu` is to start, if the line has reached it.
_heapprof_command_position() {
    local i
    for ((i = 2; i <= COMP_CWORD; i++)); do
        if [[ ${COMP_WORDS[i]} == -- ]] && ((i < COMP_CWORD)); then
            echo $((i + 1)) && return
        elif [[ ${COMP_WORDS[i]} != -* ]]; then
            echo "$i" && return
        elif [[ $(_heapprof_value_of "${COMP_WORDS[i]}") ]]; then
            # Bash makes words of the = and the : in --http=host:6060.
            ((i++))
            [[ ${COMP_WORDS[i]-} != = ]] || ((i++))
            while [[ ${COMP_WORDS[i + 1]-} == : ]]; do ((i += 2)); done
        fi
    done
}

_heapprof() {
    local program=${1/#\~\//$HOME/} current=$2 previous=$3 verb=${COMP_WORDS[1]} help value position=
    COMPREPLY=()
    if ((COMP_CWORD == 1)) || [[ $verb == help ]]; then
        help=$("$program" --help 2>/dev/null | sed -n '/^Example/q; s/^  \([a-z]*\) .*/\1/p')
        _heapprof_offer -W "$help help --help --version"
        return
    fi
    help=$("$program" "$verb" --help 2>/dev/null | grep '^  -')
    [[ $verb != run && $verb != cpu ]] || position=$(_heapprof_command_position)
    # In place of a command, cpu takes a pid, which options may follow.
    [[ $verb != cpu || ${COMP_WORDS[${position:-0}]} != [0-9]* ]] || position=
    [[ $previous != = ]] || previous=${COMP_WORDS[COMP_CWORD - 2]}
    value=$(_heapprof_value_of "$previous")
    if [[ $position ]] && declare -F _command_offset >/dev/null; then
        _command_offset "$position"
    elif [[ $position == "$COMP_CWORD" ]]; then
        _heapprof_offer_paths -c
    elif [[ $position ]]; then
        _heapprof_offer_paths -f
    elif [[ $value ]]; then
        _heapprof_complete_value "$value"
    elif [[ $current == -* ]]; then
        _heapprof_offer -W "$(awk '{ print $1 }' <<<"$help")"
    elif [[ $verb =~ ^(attach|serve|scan|watch|threads)$ ||
        ($verb =~ ^(dump|memory|cpu)$ && $current == [0-9]*) ]]; then
        _heapprof_offer -W "$(cd /proc && echo [0-9]*)"
    else
        _heapprof_offer_paths -f
    fi
}

complete -F _heapprof heapprof
