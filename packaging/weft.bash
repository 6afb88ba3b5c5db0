#!/bin/bash
# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# Completes the weft command. Commands and options come from its help, and hosts from the fabric.

# Offers the lines of standard input. Not through compgen -W, which would run what is in a name.
_weft_offer() {
	local line
	while IFS= read -r line; do
		[[ $line && $line == "$1"* ]] && printf -v line %q "$line" && COMPREPLY+=("$line")
	done
	return 0
}

_weft_commands() {
	"$1" --help | sed -n 's/^  \([a-z][a-z-]*\) .*/\1/p'
}

# What may stand as operand number $3 of the command $2. Nothing means a file.
_weft_operands() {
	case $2:$3 in
	help:1) _weft_commands "$1" ;;
	run:1 | rsh:1 | addr:1 | wait:1 | io-unit:1 | path:[12] | node:2) "$1" hosts ;;
	link:1 | node:1) printf '%s\n' down up ;;
	link:2 | port:2) "$1" hosts | sed 's/$/:1/' ;;
	proxy:1) printf '%s\n' status stop ;;
	port:1) printf '%s\n' drain disable enable forget ;;
	storage:1) printf '%s\n' allow deny ;;
	storage:*) "$1" hosts ;;
	lnet:1) printf '%s\n' serve ping selftest ;;
	dat:1) echo list ;;
	fault:1) "$1" fault --help | sed -n 's/^  \([a-z][a-z-]*\) .*/\1/p' && echo unmute ;;
	up:1 | topo:1 | route:1)
		printf '%s\n' fat-tree: torus: dragonfly: random: pair
		return 1
		;;
	*) return 1 ;;
	esac
}

# Whether the help of the command $2 shows the word $3 as an option with a value, as in "--count N".
_weft_takes_value() {
	[[ $3 =~ ^-[A-Za-z_-]+$ ]] &&
		"$1" help "$2" 2>/dev/null | grep -qE -- "[[ ]$3(, -[A-Za-z_-]+)? [A-Z]"
}

_weft() {
	local weft=${1/#\~/$HOME} word=$2 command=${COMP_WORDS[1]} operand=1 index candidates
	COMPREPLY=()
	if ((COMP_CWORD == 1)); then
		_weft_offer "$word" < <(_weft_commands "$weft" && printf '%s\n' --help --version)
		return
	fi
	for ((index = 2; index < COMP_CWORD; index++)); do
		if [[ ${COMP_WORDS[index]} == -- ]]; then
			declare -F _command_offset >/dev/null && _command_offset $((index + 1))
			return
		fi
		[[ ${COMP_WORDS[index]} == -* ]] ||
			_weft_takes_value "$weft" "$command" "${COMP_WORDS[index - 1]}" || operand=$((operand + 1))
	done
	if [[ $word == -* ]]; then
		_weft_offer "$word" < <("$weft" help "$command" 2>/dev/null |
			grep -oE -- '(^|[[ ])--[a-z][a-z_-]*' | tr -d '[ ' | sort -u)
	elif [[ $3 == --sm-host ]]; then
		_weft_offer "$word" < <("$weft" hosts 2>/dev/null)
	elif ! _weft_takes_value "$weft" "$command" "$3"; then
		candidates=$(_weft_operands "$weft" "$command" "$operand" 2>/dev/null) ||
			mapfile -t COMPREPLY < <(compgen -f -- "$word")
		((${#COMPREPLY[@]} == 0)) || compopt -o filenames 2>/dev/null
		_weft_offer "$word" <<<"$candidates"
		[[ ${COMPREPLY[0]} != *: ]] || compopt -o nospace +o filenames 2>/dev/null
	fi
	return 0
}

complete -o default -F _weft weft
