# Comes before the examples of each page, and keeps them on this machine.
set -e -o pipefail

sluice() {
	echo "\$ sluice $*" >&2
	local words=() word
	for word; do
		[[ $word == https://*.example.com && ${words[*]} == *--server ]] && word=$SLUICE_SERVER
		word=${word/\/var\/lib\/sluice\/sluice.db/server.db}
		words+=("${word/localhost:9092/$KAFKA_BROKER}")
	done
	case "${words[*]} $SLUICE_DB" in
	*postgres://* | *.example.com* | *0.0.0.0*)
		echo "this example would reach another machine" >&2
		return 1 ;;
	serve\ * | demo\ *)
		start_and_stop "${words[@]}" ;;
	*)
		command sluice "${words[@]}" ;;
	esac
}

# The page's server has the usual port and database, and the last flag wins.
start_and_stop() {
	local own=(--listen 127.0.0.1:0)
	[[ $1 == serve ]] && own+=(--db example.db)
	: >started
	"$PATH/sluice" "$@" "${own[@]}" >started &
	until grep -q 'is running' started; do
		kill -0 $!
		sleep 0.1
	done
	kill $!
	wait $!
}

curl() {
	echo "\$ curl $*" >&2
	command curl --fail-with-body --no-progress-meter --connect-to "::${SLUICE_SERVER#http://}" "$@"
}

