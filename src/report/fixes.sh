# shellcheck shell=sh

# Each change is made to a copy that then takes the file's place, so other hard links to it stay as they are.
copy() { rm -f "$2.new~"; cp -p "$1" "$2.new~"; chmod u+w "$2.new~"; }
commit() { mv -f "$1.new~" "$1"; }

# search_path FILE ENTRY [--force-rpath]
search_path() {
    list=$(patchelf --print-rpath "$1")
    case ":$list:" in *":$2:"*) ;; *) [ -z "$2" ] || list=${list:+$list:}$2 ;; esac
    copy "$1" "$1"
    patchelf ${3:+"$3"} --set-rpath "$list" "$1.new~"
    commit "$1"
}

# add_line FILE AFTER TEXT. A byte-order mark stays first.
add_line() {
    [ -e "$1" ] || { mkdir -p "${1%/*}"; : >"$1"; }
    if grep -qxF -e "$3" "$1"; then return; fi
    copy "$1" "$1"
    text=$3 mark=$(printf '\357\273\277') LC_ALL=C awk -v after="$2" 'NR == 1 && after == 0 && sub("^" ENVIRON["mark"], "") { print ENVIRON["mark"] } NR == after + 1 { print ENVIRON["text"] } { print } END { if (NR <= after) print ENVIRON["text"] }' <"$1" >"$1.new~"
    commit "$1"
}

# refresh_cache ROOT. Changing the root takes privileges, which a user namespace gives.
refresh_cache() {
    PATH=$PATH:/usr/sbin:/sbin
    mkdir -p "$1/etc"
    if [ "$(id -u)" = 0 ]; then ldconfig -r "$1"; else unshare -r ldconfig -r "$1"; fi
}
