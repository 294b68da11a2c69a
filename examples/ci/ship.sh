#!/bin/sh
# Ships a build from any CI system. The runner may be new every time: what can
# be reused is recorded in the bucket and in the registry.
#
#   ship.sh DIR REPOSITORY COMMIT
#
# Everything else comes from treehaul.toml and from TREEHAUL_ variables.
set -eu
dir=$1 repository=$2 commit=$3

# A tag for each commit. No label names the commit, since that would give an
# unchanged build a new digest, and restart its servers.
treehaul ship "$dir" --image "$repository:$commit" --previous "$repository:latest" --delete

# Only a build that came up gets the tag that the next run starts from. No layer is sent again.
treehaul ship "$dir" --image "$repository:latest" --previous "$repository:$commit" --bucket '' --to ''
