#compdef schedwhy
# Views, options and choices come from the program's help.

local program=${(Q)words[1]} line name argument meaning action
local -a views view specs match mbegin mend
local -i dashes=${words[(ie)--]}

if (( dashes < CURRENT )); then
	shift $dashes words
	(( CURRENT -= dashes ))
	_normal
	return
fi

views=(${(f)"$($program --help 2>/dev/null | sed -nE '/^Views/,/^$/s/^  ([a-z]+) +/\1:/p')"})
if (( CURRENT == 2 )) && [[ $PREFIX != -* ]]; then
	_describe view views
	return
fi
if (( CURRENT > 2 && ${views[(I)${(b)words[2]}:*]} )); then
	view=($words[2])
	shift words
	(( CURRENT-- ))
fi

for line in ${(f)"$($program $view --help 2>/dev/null | sed -zE 's/\n {12,}/ /g')"}; do
	[[ $line =~ '^ {2,6}((-.), )?(--[a-z0-9-]+)( ([^ ]+))?  +(.*)' ]] || continue
	local -a names=($match[2] $match[3])
	argument=$match[5] meaning=$match[6]

	if [[ $meaning =~ ' \(([a-z0-9-]+(, [a-z0-9-]+)+)\)$' ]]; then
		action="(${match[1]//,/})"
	else
		case $argument in
		FILE*|DIR*|PATH|PREFIX) action=_files ;;
		PID*|TID*) action='_sequence _pids' ;;
		USER) action=_users ;;
		GLOB) action='_process_names -a' ;;
		*) action=' ' ;;
		esac
	fi
	meaning=${meaning//(#b)([][\\:])/\\$match[1]}
	for name in $names; do
		if [[ -z $argument ]]; then
			specs+=("${name}[$meaning]")
		else
			[[ $name == --* ]] && name+== || name+=+
			specs+=("*${name}[$meaning]:${argument//:/}:$action")
		fi
	done
done
_arguments -s : $specs
