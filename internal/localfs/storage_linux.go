package localfs

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/treehaul/treehaul/internal/budget"
)

func storageAt(path string) (budget.Storage, error) {
	var volume unix.Statfs_t
	if err := restart(func() error { return unix.Statfs(path, &volume) }); err != nil {
		return budget.Solid, err
	}
	info, err := StatBase(path)
	onDevice := unix.Major(info.Dev) != 0
	switch uint32(volume.Type) {
	case unix.NFS_SUPER_MAGIC, unix.CEPH_SUPER_MAGIC, unix.CIFS_SUPER_MAGIC, unix.SMB2_SUPER_MAGIC,
		unix.V9FS_MAGIC, unix.AFS_SUPER_MAGIC, unix.AFS_FS_MAGIC, lustreMagic, gpfsMagic:
		return budget.Remote, err
	case unix.FUSE_SUPER_MAGIC:
		if !onDevice {
			return budget.Remote, err
		}
	}
	if onDevice && spins(fmt.Sprintf("/sys/dev/block/%d:%d", unix.Major(info.Dev), unix.Minor(info.Dev))) {
		return budget.Spinning, err
	}
	return budget.Solid, err
}

// Virtual disks, and volumes of RAID controllers and arrays, claim to rotate whatever is behind them.
var pretenders = []string{
	"qemu", "vmware", "vbox", "virtual", "msft", "google", "amazon", "xen", "oracle", "nutanix", "linode", "0x1af4",
	"perc", "raid", "logical", "lsi", "avago", "broadcom", "lio-org", "netapp", "pure",
}

// spins reports whether the block device at a sysfs path is one disk with one arm.
func spins(device string) bool {
	device, err := filepath.EvalSymlinks(device)
	if err != nil {
		return false
	}
	attribute := func(name string) string {
		text, _ := os.ReadFile(filepath.Join(device, name))
		return strings.ToLower(strings.TrimSpace(string(text)))
	}
	if attribute("partition") != "" {
		device = filepath.Dir(device)
	}
	if below, _ := os.ReadDir(filepath.Join(device, "slaves")); len(below) > 0 {
		return len(below) == 1 && spins(filepath.Join(device, "slaves", below[0].Name()))
	}
	maker := attribute("device/vendor") + attribute("device/model")
	return attribute("queue/rotational") == "1" && maker != "" &&
		!slices.ContainsFunc(pretenders, func(name string) bool { return strings.Contains(maker, name) })
}
