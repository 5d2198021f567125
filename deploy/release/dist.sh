#!/bin/sh
# Usage: dist.sh OUT VERSION OS/ARCH...
# Writes an archive for each platform, a Debian package for each Linux one, and checksums.txt.
# COMPRESSION is a level from 1 to 9.
set -eu
umask 022

fail() {
	echo "make dist: $*" >&2
	exit 1
}

have() { command -v "$1" >/dev/null 2>&1; }

[ $# -ge 3 ] || fail "PLATFORMS is empty; name one such as linux/amd64"
out=$1 version=$2
shift 2
export COMPRESSION="${COMPRESSION:-6}"

# A build takes minutes, so the arguments and tools are checked first.
case $version in '' | *[!A-Za-z0-9.+~_-]*) fail "VERSION \"$version\" may hold only letters, digits and . + ~ _ -" ;; esac
case $COMPRESSION in [1-9]) ;; *) fail "COMPRESSION \"$COMPRESSION\" is no level from 1 to 9" ;; esac
for platform; do
	case $platform in
	linux/amd64 | linux/arm64 | darwin/amd64 | darwin/arm64) ;;
	windows/amd64 | windows/arm64) have zip || fail "$platform needs zip; install it, or narrow PLATFORMS" ;;
	*) fail "\"$platform\" in PLATFORMS is not linux, darwin or windows, then /amd64 or /arm64" ;;
	esac
done

mkdir -p "$out"
out=$(CDPATH='' cd -- "$out" && pwd)
CDPATH='' cd -- "$(dirname -- "$0")/../.."
# Nothing reaches OUT until all is built.
work=$(mktemp -d)
trap 'rm -rf "$work"' EXIT
trap 'exit 1' INT TERM
mkdir "$work/done"

# archive NAME packs a folder. Its files must not be owned by the builder's user id when root unpacks them.
archive() {
	case $(tar --version) in
	*GNU*) tar -C "$work" --owner=0 --group=0 --numeric-owner --sort=name -cf "$work/done/$1.tar" "$1" ;;
	*) COPYFILE_DISABLE=1 tar -C "$work" --uid 0 --gid 0 --numeric-owner -cf "$work/done/$1.tar" "$1" ;;
	esac
	gzip -n "-$COMPRESSION" "$work/done/$1.tar"
}

for platform; do
	os=${platform%/*} arch=${platform#*/}
	name=kurz_${version}_${os}_$arch
	stage=$work/$name
	mkdir "$stage"
	# go keeps a binary that is up to date, which saves linking after `make build`, and replaces any other.
	for binary in kurz kurz-create kurz-redirect kurz-analytics; do
		if [ "$os" != windows ] && [ -x "bin/$binary" ]; then cp "bin/$binary" "$stage/"; fi
	done
	GOOS=$os GOARCH=$arch make --no-print-directory build BIN="$stage" VERSION="$version"
	GOOS=$os GOARCH=$arch deploy/release/notices.sh >"$stage/NOTICES"
	cp -R LICENSE README.md docs "$stage/"
	mkdir "$stage/deploy"
	cp -R deploy/kurz.example.yaml deploy/nginx deploy/caddy deploy/grafana "$stage/deploy/"
	chmod -R u=rwX,go=rX "$stage"

	if [ "$os" = windows ]; then
		(cd "$work" && zip -q -r -X "-$COMPRESSION" "done/$name.zip" "$name")
	else
		archive "$name"
	fi
	if [ "$os" = linux ]; then
		if have dpkg-deb; then
			deploy/debian/build.sh "$stage" "$version" "$arch" "$work/done"
		else
			echo "make dist: there is no dpkg-deb, so $platform gets no Debian package" >&2
		fi
	fi
	rm -rf "$stage"
done

cd "$work/done"
if have sha256sum; then sha256sum kurz_*; else shasum -a 256 kurz_*; fi >checksums.txt
mv -f -- * "$out/"
cat "$out/checksums.txt"
