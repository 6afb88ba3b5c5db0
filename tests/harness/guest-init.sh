#!/busybox sh
# SPDX-License-Identifier: GPL-2.0-only OR BSD-2-Clause
# shellcheck shell=dash
# The guest's first process. It mounts the host's folders, then starts the jobs of guest.py.
set -e
export PATH=/usr/sbin:/usr/bin HOME=/tmp

/busybox mkdir -p /proc /sys /dev /tmp /run /var/tmp
/busybox mount -t proc proc /proc
/busybox mount -t sysfs sysfs /sys
/busybox mount -t devtmpfs devtmpfs /dev
/busybox mkdir /dev/shm
/busybox ln -s /proc/self/fd /dev/fd
for name in bin sbin lib lib64; do
	/busybox ln -s usr/$name /$name
done
for module in /modules/*; do
	/busybox insmod "$module"
done

options=trans=virtio,version=9p2000.L,msize=262144
while read -r tag mode folder; do
	/busybox mkdir -p "$folder" "/layers/$tag/host" "/layers/$tag/upper" "/layers/$tag/work"
	if [ "$mode" = shared ]; then
		/busybox mount -t 9p -o $options "$tag" "$folder"
		cd "$folder"
	else
		/busybox mount -t 9p -o $options,ro,cache=loose "$tag" "/layers/$tag/host"
		/busybox mount -t overlay overlay "$folder" -o \
			"lowerdir=/layers/$tag/host,upperdir=/layers/$tag/upper,workdir=/layers/$tag/work"
	fi
done </folders

# shellcheck source=/dev/null
. /setup

set +e
/busybox stty -F /dev/ttyS1 -echo
exec 3</dev/ttyS1
: >.jobs/ready
while read -r job <&3; do
	(
		/busybox setsid /busybox sh ".jobs/$job.sh" <".jobs/$job.in" >".jobs/$job.out" \
			2>".jobs/$job.err" 3<&-
		echo $? >".jobs/$job.status"
	) 2>/dev/null &
done
