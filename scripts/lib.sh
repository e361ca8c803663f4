# shellcheck shell=bash
# Set-up shared by the scripts. Each ensure_ function installs only what is
# missing. Where it cannot, it says what to install and returns 1.

# System packages, by their Debian names.
BUILD_PACKAGES=(gcc libc6-dev libjpeg62-turbo-dev libwebp-dev libdav1d-dev libisal-dev)
TEST_PACKAGES=(
	mate-backgrounds                                                   # photographs
	iproute2 nsd unbound                                               # namespaces and DNS
	nginx-light squid                                                  # web server and proxy
	slurmctld slurmd slurm-client munge                                # launchers
	openssh-server openssh-client openmpi-bin
	tcsh fish zsh                                                      # login shells
	default-jre-headless                                               # Spark
	chromium                                                           # the report
	qemu-user gcc-aarch64-linux-gnu libc6-dev-arm64-cross              # arm64
	shellcheck
)
# Programs and independent readers from conda-forge, and the same without conda.
CONDA_PACKAGES=(python pyarrow webdataset pillow numpy py-opencv tensorboard pyspark huggingface_hub datasets python-duckdb wandb ipykernel golangci-lint minio-server ruff mypy)
PIP_PACKAGES=(pyarrow webdataset pillow numpy opencv-python-headless tensorboard pyspark huggingface_hub datasets duckdb wandb ipykernel ruff mypy)
LINTER=github.com/golangci/golangci-lint/v2/cmd/golangci-lint@v2.12.2
GCS_EMULATOR=github.com/fsouza/fake-gcs-server@v1.56.1

# The same folder as testenv.ToolsDir.
TOOLS=${IMG2DATASET_GO_TOOLS:-$HOME/.cache/img2dataset-go/tools}
PATH=$PATH:/usr/local/go/bin:/usr/sbin:/sbin

say() { printf '%s\n' "$*" >&2; }

have() { command -v "$1" >/dev/null; }

# as_root runs a command with root's rights, and never asks for a password.
as_root() {
	if ((EUID == 0)); then "$@"; else have sudo && sudo -n "$@" 2>/dev/null; fi
}

# checked_version prints its argument, or else what git calls this checkout.
checked_version() {
	local version=${1:-$(git describe --tags --always --dirty 2>/dev/null || echo dev)}
	[[ $version =~ ^[A-Za-z0-9][A-Za-z0-9._+-]*$ ]] || { say "The version may hold only letters, digits and ._+-"; return 2; }
	echo "$version"
}

# version_flag prints the linker's flag that names a build.
version_flag() { echo "-X $(go list -m)/internal/system/version.release=$1"; }

jpeg_package() {
	if grep -qsE '^ID(_LIKE)?=.*ubuntu' /etc/os-release; then echo libjpeg-turbo8-dev; else echo libjpeg62-turbo-dev; fi
}

# missing_packages prints, by this system's names, those that are not installed.
missing_packages() {
	local name
	for name in "$@"; do
		case $name in
		libjpeg62-turbo-dev) name=$(jpeg_package) ;;
		default-jre-headless) ! have java || continue ;;
		chromium) ! have chromium || continue ;;
		esac
		[[ $(dpkg-query -W -f '${db:Status-Status}' "$name" 2>/dev/null) == installed* ]] || echo "$name"
	done
}

# apt_install installs packages without starting or enabling their daemons. It
# runs as root in a shell of its own. Tests start what they need in a namespace.
apt_install() {
	export DEBIAN_FRONTEND=noninteractive
	if [[ ! -e /usr/sbin/policy-rc.d ]]; then
		trap 'rm -f /usr/sbin/policy-rc.d' EXIT
		printf '#!/bin/sh\nexit 101\n' >/usr/sbin/policy-rc.d && chmod +x /usr/sbin/policy-rc.d
	fi
	local name
	apt-get update -qq
	apt-get install -y -qq --no-install-recommends "$@" >/dev/null || return
	for name in "$@"; do
		case $name in
		nsd | unbound | squid | slurmctld | slurmd | munge) systemctl disable "$name" ;;
		openssh-server) systemctl disable ssh.socket; systemctl disable ssh ;;
		nginx-light) systemctl disable nginx ;;
		esac >/dev/null 2>&1
	done
	return 0
}

# ensure_packages installs system packages, given by their Debian names.
ensure_packages() {
	if ! have apt-get; then
		say "Without apt, install your system's versions of these yourself: $*"
		return 1
	fi
	local missing
	missing=$(missing_packages "$@" | xargs)
	[[ -n $missing ]] || return 0
	say "Installing $missing"
	# shellcheck disable=SC2086 # package names hold no spaces
	as_root bash -c "$(declare -f apt_install)"'; apt_install "$@" 2>&1' bash $missing >&2 && return
	say "Could not install them. Run: sudo apt-get install --no-install-recommends $missing"
	return 1
}

# can_link tries the compiler on a library, a header and the body of a main
# function, so any way of installing the library counts.
can_link() {
	# shellcheck disable=SC2086 # these variables hold several flags
	printf '#include <stdio.h>\n#include <%s>\nint main(void) { %s; }\n' "$2" "$3" |
		${CC:-cc} ${CGO_CFLAGS:-} -x c - -o /dev/null ${CGO_LDFLAGS:-} "-l$1" 2>/dev/null
}

can_link_jpeg() { can_link jpeg jpeglib.h 'struct jpeg_error_mgr e; return !jpeg_std_error(&e) + JCS_EXT_RGB'; }

ALL_CODEC_TAGS=libwebp,dav1d,isal

# codec_tags prints the build tags of the optional codecs that can be linked.
codec_tags() {
	local tags=()
	can_link webp webp/decode.h 'return WebPGetDecoderVersion()' && tags+=(libwebp)
	# n_threads came with dav1d 1.0.
	can_link dav1d dav1d/dav1d.h 'Dav1dSettings s; dav1d_default_settings(&s); return s.n_threads' && tags+=(dav1d)
	can_link isal isa-l/igzip_lib.h 'struct inflate_state s; isal_inflate_init(&s)' && tags+=(isal)
	(IFS=, && echo "${tags[*]}")
}

can_link_all() { can_link_jpeg && [[ $(codec_tags) == "$ALL_CODEC_TAGS" ]]; }

# ensure_go ends the script if Go cannot be had.
ensure_go() {
	have go && return
	PATH=$PATH:$TOOLS/bin
	have go || ensure_conda_packages go-nocgo || {
		say "Go is not installed. Install Go 1.26 or later: https://go.dev/doc/install"
		exit 1
	}
}

# use_conda_compiler builds with conda-forge's compiler and codecs, which need no
# root. The program then loads the codecs from their folder.
use_conda_compiler() {
	local prefix=$TOOLS-compiler machine
	[[ $(uname -s) == Linux ]] || return 1
	[[ -d $prefix/conda-meta ]] || find_conda >/dev/null || return 1
	machine=$(uname -m)
	TOOLS=$prefix ensure_conda_packages "gcc_impl_linux-${machine#x86_}" libjpeg-turbo libwebp-base dav1d-dev isa-l || return
	export CC=$prefix/bin/$machine-conda-linux-gnu-gcc
	export CGO_CFLAGS="-O2 -g -I$prefix/include" CGO_LDFLAGS="-L$prefix/lib -Wl,-rpath,$prefix/lib"
	say "Using the compiler and codecs in $prefix, which the program needs when it runs."
}

# use_codecs has every later Go command link the codecs that are at hand. Tags
# that GOFLAGS holds already are left as they are.
use_codecs() {
	if ! can_link_jpeg; then
		say "The fast build needs a C compiler and libjpeg-turbo's headers. Install conda, mamba or micromamba, or else"
		say "apt: ${BUILD_PACKAGES[*]}; dnf: gcc libjpeg-turbo-devel libwebp-devel libdav1d-devel isa-l-devel; brew: jpeg-turbo webp dav1d isa-l."
		say "If they lie in a folder of your own, name it in CGO_CFLAGS and CGO_LDFLAGS."
		return 1
	fi
	can_link_all || say "Without the headers of libwebp, dav1d 1.0 and ISA-L, WebP, AVIF and PNG are slower. Linking: libjpeg-turbo $(codec_tags)"
	GOFLAGS=$(go env GOFLAGS)
	[[ $GOFLAGS == *-tags=* ]] || GOFLAGS+=" -tags=$(codec_tags)"
	export GOFLAGS CGO_ENABLED=${CGO_ENABLED:-1}
}

# ensure_build_tools provides Go, a C compiler and the codecs: the system's, or
# without root conda-forge's. After a failure only CGO_ENABLED=0 builds.
ensure_build_tools() {
	ensure_go
	if ! can_link_all && have apt-get && as_root true; then
		ensure_packages "${BUILD_PACKAGES[@]}" || true
	fi
	can_link_all || use_conda_compiler || true
	use_codecs
}

find_conda() { command -v micromamba || command -v mamba || command -v conda; }

# ensure_conda_packages installs packages of conda-forge into $TOOLS.
ensure_conda_packages() {
	local name conda verb=create missing=()
	for name in "$@"; do
		compgen -G "$TOOLS/conda-meta/$name-[0-9]*.json" >/dev/null || missing+=("$name")
	done
	((${#missing[@]})) || return 0
	if ! conda=$(find_conda); then
		say "Install micromamba, mamba or conda to get: ${missing[*]}"
		return 1
	fi
	[[ ! -d $TOOLS/conda-meta ]] || verb=install
	say "Installing ${missing[*]} into $TOOLS"
	"$conda" "$verb" --yes --quiet --prefix "$TOOLS" --override-channels --channel conda-forge "${missing[@]}" >&2
}

# ensure_tools_without_conda uses pip and go install, which lack only MinIO.
ensure_tools_without_conda() {
	local status=0
	if ! "$TOOLS/bin/python" -c 'import cv2, datasets, duckdb, huggingface_hub, ipykernel, mypy, numpy, PIL, pyarrow, pyspark, ruff, tensorboard, wandb, webdataset' 2>/dev/null; then
		say "Installing ${PIP_PACKAGES[*]} into $TOOLS"
		python3 -c 'import ensurepip' 2>/dev/null || ensure_packages python3-venv || true
		python3 -m venv "$TOOLS" && "$TOOLS/bin/pip" install --quiet "${PIP_PACKAGES[@]}" || status=1
	fi
	[[ -x $TOOLS/bin/golangci-lint ]] || have golangci-lint || GOBIN=$TOOLS/bin go install "$LINTER" || status=1
	if [[ ! -x $TOOLS/bin/minio ]] && ! have minio; then
		say "The S3 tests need minio on the PATH, or micromamba, mamba or conda to install it."
		status=1
	fi
	return "$status"
}

# ensure_gcs_emulator builds it, as no channel has it. Without optimising that takes least time.
ensure_gcs_emulator() {
	[[ ! -x $TOOLS/bin/fake-gcs-server ]] && ! have fake-gcs-server || return 0
	say "Building $GCS_EMULATOR into $TOOLS"
	GOBIN=$TOOLS/bin GOGC=400 CGO_ENABLED=0 go install -gcflags='all=-N -l -dwarf=false' "$GCS_EMULATOR"
}

# ensure_ray gives Ray an environment of its own, as it holds other packages back.
ensure_ray() {
	[[ ! -x $TOOLS/ray/bin/ray ]] || return 0
	TOOLS=$TOOLS/ray ensure_conda_packages ray-core
}

# ensure_test_tools provides everything that the tests run against.
ensure_test_tools() {
	local status=0
	ensure_packages "${TEST_PACKAGES[@]}" || status=1
	if [[ -d $TOOLS/conda-meta ]] || { [[ ! -e $TOOLS/pyvenv.cfg ]] && find_conda >/dev/null; }; then
		ensure_conda_packages "${CONDA_PACKAGES[@]}" || status=1
		have java || ensure_conda_packages openjdk || status=1 # for Spark
	else
		ensure_tools_without_conda || status=1
	fi
	ensure_ray || status=1
	ensure_gcs_emulator || status=1
	return "$status"
}
