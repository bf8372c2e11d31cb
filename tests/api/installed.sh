# shellcheck shell=bash
# What must hold of any installed Harrow. These write to the current folder.
export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 UCX_MEM_EVENTS=no

fail() { echo "FAILED: $*" >&2 && exit 1; }

# runs_the_main_job PREFIX OUTPUT [OPTION]...
runs_the_main_job() {
    [ -d town ] || "$1/bin/harrow" sample town --grid 2x1 --tile-size 30
    # A job that only this tree has shows that it is the tree's jobs that are found.
    cp "$1"/share/harrow/jobs/{lidar-features,only-here}.yaml
    "$1/bin/harrow" run only-here --input town/tiles --output "$2" --dry-run
    "$1/bin/harrow" run lidar-features --input town/tiles --output "$2" "${@:3}"
    "$1/bin/harrow" verify "$2"
    "$1/bin/harrow" status "$2" --json | grep '"done": 2' >/dev/null || fail "$1 left tiles undone"
}

# example_runs PREFIX FOLDER: FOLDER has the built example. Needs the sample of the function above.
example_runs() {
    "$2/survey" "$2/relief.yaml" town/tiles "$2/by-library" | grep -x 'mast 1 is 5 m away' >/dev/null ||
        fail "the example in $2 went wrong"
    "$1/bin/harrow" run "$2/relief.yaml" --input town/tiles --output "$2/by-program"
    "$1/bin/harrow" diff "$2/by-library" "$2/by-program"
    "$2/survey" only-here town/tiles "$2/shipped"
}

# builds_with_pkg_config PREFIX FOLDER COMPILER
builds_with_pkg_config() {
    local flags example=$1/share/harrow/examples
    # shellcheck disable=SC2162 # pkg-config escapes spaces.
    read -a flags < <(PKG_CONFIG_PATH=$1/lib/pkgconfig pkg-config --cflags --libs harrow)
    flags=(-std=c99 -pedantic -Wall -Wextra -Werror "${flags[@]}")
    mkdir "$2"
    cp "$example/relief.yaml" "$2"
    "$3" "$example/survey.c" -o "$2/survey" "${flags[@]}"
    "$3" -shared -fPIC "$example/relief.c" -o "$2/librelief.so" -Wl,--no-undefined "${flags[@]}"
}

exports_only_the_api() {
    local declared
    declared=$(grep -ohE '^[a-z][a-z0-9_ *]*[ *]harrow_[a-z_]+\(' "$1"/include/harrow/*.h | grep -v ^typedef |
        grep -oE 'harrow_[a-z_]+\($' | tr -d '(' | sort)
    diff <(echo "$declared") <(nm -D --defined-only "$1/lib/libharrow.so" | cut -d ' ' -f 3 | sort) ||
        fail "the library exports other names than the headers declare"
    diff <(echo "$declared") <(nm -D --defined-only "$1/bin/harrow" | grep -o 'harrow_.*' | sort) ||
        fail "the program offers plug-ins other names than the headers declare"
}
