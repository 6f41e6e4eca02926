#!/bin/sh
# Runs nft with the loader and libraries beside it, so the node's own libc does not matter.
self=$0
if [ -L "$self" ]; then
	self=$(command -p readlink -f -- "$self") || exit
fi
case $self in
*/*) lib=${self%/*}/lib ;;
*) lib=./lib ;;
esac
exec "$lib/ld.so" --inhibit-cache --library-path "$lib" "$lib/nft" "$@"
