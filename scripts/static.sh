# shellcheck shell=bash
# The static program, for scripts/release and scripts/build; source lib.sh first.
# The codecs come from the packages of this Debian or Ubuntu. They are unpacked
# and not installed, so nothing here needs root.

STATIC=$TOOLS-static
STATIC_TAGS=netgo,osusergo,nodynamic,$ALL_CODEC_TAGS

machine_of() { if [[ $1 == amd64 ]]; then echo x86_64; else echo aarch64; fi; }

# own_apt runs apt-get for an architecture, on lists of its own.
own_apt() {
	local state=$STATIC/apt-$1
	apt-get -qq -o "APT::Architecture=$1" -o "APT::Architectures=$1" -o "APT::Sandbox::User=$(id -un)" \
		-o "Dir::Etc::SourceList=/dev/null" -o "Dir::Etc::SourceParts=$state/sources" \
		-o "Dir::State::Lists=$state/lists" -o "Dir::State::Status=/dev/null" -o "Dir::Cache=$state" "${@:2}"
}

# update_lists reads the distribution's archives, with their source packages.
update_lists() {
	local state=$STATIC/apt-$1 file
	rm -rf "$state/sources"
	mkdir -p "$state/sources" "$state/lists/partial"
	for file in /etc/apt/sources.list /etc/apt/sources.list.d/{debian,ubuntu}.sources; do
		[[ -f $file ]] || continue
		sed -E '/^deb-src /d; s/^deb( .*)/&\ndeb-src\1/; s/^Types:.*/Types: deb deb-src/' "$file" >"$state/sources/${file##*/}"
	done
	own_apt "$1" update
}

# unpack extracts an architecture's packages into a folder.
unpack() {
	local arch=$1 folder=$2 package
	mkdir -p "$folder/packages"
	(cd "$folder/packages" && own_apt "$arch" download "${@:3}")
	for package in "$folder"/packages/*.deb; do dpkg-deb -x "$package" "$folder"; done
	rm -r "$folder/packages"
}

# build_from_source adds dav1d and ISA-L, with their assembly, to a folder of codecs. Debian has no static ones.
build_from_source() {
	local arch=$1 codecs=$2 work=$2/work machine host name
	machine=$(machine_of "$arch")
	host=$(dpkg --print-architecture)
	[[ $host == "$arch" ]] || update_lists "$host"
	unpack "$host" "$work/tools" make meson ninja-build nasm
	local PATH=$work/tools/usr/bin:$PATH
	for name in dav1d libisal; do
		say "Building $name for $arch"
		(cd "$work" && own_apt "$arch" source "$name" >/dev/null)
		(cd "$work/$name"-*/ && "build_$name" "$machine" "$codecs" "$work") >"$work/log" 2>&1 || { tail -n 30 "$work/log" >&2; return 1; }
		install -D -m 644 "$work/$name"-*/debian/copyright "$codecs/usr/share/doc/$name/copyright"
	done
	rm -r "$work"
}

# build_libisal and build_dav1d run in their source's folder.
build_libisal() {
	local machine=$1 codecs=$2
	make -f Makefile.unx -j "$(nproc)" lib units=igzip "host_cpu=$machine" "CC=$machine-linux-gnu-gcc" "AR=$machine-linux-gnu-ar" &&
		install -m 644 bin/isa-l.a "$codecs/usr/lib/$machine-linux-gnu/libisal.a" &&
		install -D -m 644 -t "$codecs/usr/include/isa-l" include/*.h
}

build_dav1d() {
	local machine=$1 codecs=$2 work=$3
	cat >"$work/machine.ini" <<-END
		[binaries]
		c = '$machine-linux-gnu-gcc'
		ar = '$machine-linux-gnu-ar'
		[host_machine]
		system = 'linux'
		cpu_family = '$machine'
		cpu = '$machine'
		endian = 'little'
	END
	# pip sets PYTHONPATH to isolate a build, and it is not wanted here.
	local -x PYTHONPATH=$work/tools/usr/lib/python3/dist-packages
	local meson=(python3 -m mesonbuild.mesonmain)
	"${meson[@]}" setup "$work/build" . --cross-file "$work/machine.ini" --buildtype release \
		--default-library static --prefix "$codecs/usr" --libdir "lib/$machine-linux-gnu" \
		-Denable_asm=true -Denable_tools=false -Denable_tests=false && "${meson[@]}" install -C "$work/build"
}

# ensure_static_codecs sets codecs to a folder with their headers and static libraries.
# It is named after the packages' versions, so Go's cache holds until one of them changes.
ensure_static_codecs() {
	local arch=$1 packages versions
	update_lists "$arch"
	packages=("$(jpeg_package)" libwebp-dev)
	# From libwebp 1.3 on, a part of it is a library of its own.
	! own_apt "$arch" download --print-uris libsharpyuv-dev &>/dev/null || packages+=(libsharpyuv-dev)
	versions=$(cd "$STATIC" && own_apt "$arch" download --print-uris "${packages[@]}" libdav1d-dev libisal-dev | cut -d ' ' -f 2 | sha256sum)
	codecs=$STATIC/$arch-${versions:0:12}
	[[ ! -e $codecs/complete ]] || return 0
	rm -rf "$codecs"
	unpack "$arch" "$codecs" "${packages[@]}"
	build_from_source "$arch" "$codecs"
	touch "$codecs/complete"
}

notice() { printf '\n\n======== %s ========\n\n' "$1" && cat "$2"; }

notices() {
	local arch=$1 codecs=$2 module dir file
	echo "img2dataset-go contains the following software. It is based in part on the work of the Independent JPEG Group."
	echo "It links the GNU C Library statically; scripts/release in its source relinks it with another version."
	for file in "$(go env GOROOT)"/{,../}LICENSE; do
		[[ ! -f $file ]] || notice Go "$file"
	done
	notice "GNU C Library" /usr/share/doc/libc6/copyright
	notice "GNU Lesser General Public License" /usr/share/common-licenses/LGPL-2.1
	for file in "$codecs"/usr/share/doc/*/copyright; do notice "$(basename "$(dirname "$file")")" "$file"; done
	GOARCH=$arch CGO_ENABLED=1 go list -tags "$STATIC_TAGS" -deps -f '{{with .Module}}{{if not .Main}}{{.Path}} {{.Dir}}{{end}}{{end}}' ./cmd/img2dataset-go | sort -u |
		while read -r module dir; do
			find "$dir" -maxdepth 2 -type f -iregex '.*/\(licen[cs]e\|notice\|copying\|patents\)[^/]*' ! -name '*.go' | sort |
				while read -r file; do notice "$module${file#"$dir"}" "$file"; done
		done
}

# build_static writes an architecture's program and its notices into a folder.
build_static() {
	local arch=$1 folder=$2 version=$3 codecs triplet link=-static
	triplet=$(machine_of "$arch")-linux-gnu
	ensure_static_codecs "$arch"
	local usr=$codecs/usr
	[[ ! -e $usr/lib/$triplet/libsharpyuv.a ]] || link+=" -lsharpyuv"
	GOOS=linux GOARCH=$arch CGO_ENABLED=1 CC=$triplet-gcc \
		CGO_CFLAGS="-O2 -I$usr/include -I$usr/include/$triplet" CGO_LDFLAGS="-L$usr/lib/$triplet" \
		go build -trimpath -tags "$STATIC_TAGS" -o "$folder/" \
		-ldflags "-s -w -linkmode external -extldflags '$link' $(version_flag "$version")" ./cmd/img2dataset-go
	notices "$arch" "$codecs" >"$folder/THIRD-PARTY-NOTICES"
}
