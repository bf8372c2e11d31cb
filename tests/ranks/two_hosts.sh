#!/bin/sh
# A run spans two hosts: network namespaces with names of their own, joined by a veth pair and by
# nothing else. Runs in the folder of the test programs, with harrow and mpirun in PATH.
set -eu
PATH=$PATH:/usr/sbin:/sbin

skip() {
    echo "skipped: $1"
    exit 77
}

if [ "${1-}" != inside ]; then
    [ "$(id -u)" = 0 ] || skip "making network namespaces needs root"
    for tool in ip unshare nsenter hostname; do
        command -v "$tool" >/dev/null || skip "$tool is not installed"
    done
    unshare --net --uts ip link add near type veth peer name far ||
        skip "this system allows no network namespace with a veth pair"
    exec unshare --net --uts "$0" inside
fi

programs=$PWD
work=$(mktemp -d)
cd "$work"

# This shell is the first host. The second lasts as long as the process that holds it.
unshare --net --uts sh -c 'touch held && exec sleep 300' &
holder=$!
trap 'kill "$holder"; rm -rf "$work"' EXIT
until [ -e held ]; do sleep 0.05; done

# mpirun's stand-in for ssh: it drops the host's name and runs the rest there.
cat >agent <<END
#!/bin/sh
shift
exec nsenter --target $holder --net --uts sh -c "\$*"
END
chmod +x agent

hostname first
ip link add near type veth peer name far netns "$holder"
ip address add 10.77.0.1/24 dev near
ip link set near up
ip link set lo up
./agent second 'hostname second && ip address add 10.77.0.2/24 dev far &&
    ip link set far up && ip link set lo up'

# Open MPI 4's name, then 5's.
export OMPI_MCA_plm_rsh_agent="$work/agent" PRTE_MCA_plm_ssh_agent="$work/agent"
on_both() {
    mpirun --host 10.77.0.1:2,10.77.0.2:2 -n 4 --bind-to none "$@"
}

expect() {
    words=$1
    shift
    "$@" >said 2>&1 || echo "failed with status $?" >>said
    cat said
    grep -q "$words" said && ! grep -q '^failed with status' said
}

expect '4 ranks on 2 hosts' on_both "$programs/messages"
expect 'checked, 0 lost' on_both "$programs/schedules" --count 40 --abandon

harrow sample town --grid 4x3 --tile-size 40
harrow run town/job.yaml --output alone --device cpu
expect '4 ranks' on_both "$(command -v harrow)" run town/job.yaml --output spread --device cpu
harrow diff alone spread
expect '"exchanged_bytes": *[1-9]' harrow status spread --json
