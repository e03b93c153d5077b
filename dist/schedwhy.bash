# Completion for schedwhy(1). Views, options and choices come from the program's help.
# shellcheck shell=bash

_schedwhy_offer() {
	mapfile -t -O "${#COMPREPLY[@]}" COMPREPLY < <(compgen "$@" -- "$cur")
}

# $1 is the help's line for an option that takes a value.
_schedwhy_value() {
	local choices='\(([a-z0-9-]+(, [a-z0-9-]+)+)\)$' argument=${1%%  *}

	if [[ $1 =~ $choices ]]; then
		_schedwhy_offer -W "${BASH_REMATCH[1]//,/}"
		return
	fi
	case ${argument##* } in
	FILE* | DIR* | PATH | PREFIX) _filedir ;;
	PID* | TID*) _schedwhy_offer -W "$(cd /proc && echo [0-9]*)" ;;
	USER) _schedwhy_offer -u ;;
	# Process names are anyone's, and compgen -W would expand them: offer only plain ones.
	GLOB) _schedwhy_offer -W "$(grep -hsxE '[[:alnum:]_./:-]+' /proc/[0-9]*/comm)" ;;
	esac
}

_schedwhy() {
	local cur prev words cword i views view=() options line
	_init_completion -s || return

	for ((i = 1; i < cword; i++)); do
		if [[ ${words[i]} == -- ]]; then
			_command_offset $((i + 1))
			return
		fi
	done

	views=$("$1" --help 2>/dev/null | sed -nE '/^Views/,/^$/s/^  ([a-z]+) .*/\1/p')
	if ((cword > 1)) && grep -qxF -- "${words[1]}" <<<"$views"; then
		view=("${words[1]}")
	fi
	# One option a line, with its wrapped text joined.
	options=$("$1" "${view[@]}" --help 2>/dev/null | sed -zE 's/\n {12,}/ /g' |
		sed -nE 's/^ {2,6}((-., )?--[a-z])/\1/p')

	while read -r line; do
		if [[ $line =~ ^((-.),\ )?(--[a-z0-9-]+)\ [^\ ] ]] &&
			[[ $prev == "${BASH_REMATCH[2]}" || $prev == "${BASH_REMATCH[3]}" ]]; then
			_schedwhy_value "$line"
			return
		fi
	done <<<"$options"

	if ((cword == 1)) && [[ $cur != -* ]]; then
		_schedwhy_offer -W "$views"
	else
		_schedwhy_offer -W "$(sed -E 's/^(-., )?([^ ]+).*/\2/' <<<"$options")"
	fi
}

complete -F _schedwhy schedwhy
