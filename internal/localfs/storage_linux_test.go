package localfs

import (
	"os"
	"path/filepath"
	"testing"
)

func TestOnlyASingleRealDiskSpins(t *testing.T) {
	sys := t.TempDir()
	write := func(name, text string) {
		path := filepath.Join(sys, name)
		if os.MkdirAll(filepath.Dir(path), 0o755) != nil || os.WriteFile(path, []byte(text+"\n"), 0o644) != nil {
			t.Fatal("cannot write", path)
		}
	}
	for disk, facts := range map[string][3]string{
		"sda": {"1", "ATA     ", "ST4000DM004-2CV1"}, "sdb": {"0", "ATA", "Samsung SSD 870"}, "sdc": {"1", "QEMU", "QEMU HARDDISK"},
		"vda": {"1", "0x1af4", ""}, "loop0": {"1", "", ""},
	} {
		write(disk+"/queue/rotational", facts[0])
		write(disk+"/device/vendor", facts[1])
		write(disk+"/device/model", facts[2])
	}
	write("sda/sda1/partition", "1")
	for link, target := range map[string]string{"dm-0/slaves/sda1": "sda/sda1", "md0/slaves/sda": "sda", "md0/slaves/sdc": "sdc"} {
		path := filepath.Join(sys, link)
		if os.MkdirAll(filepath.Dir(path), 0o755) != nil || os.Symlink(filepath.Join(sys, target), path) != nil {
			t.Fatal("cannot link", path)
		}
	}
	for device, want := range map[string]bool{
		"sda": true, "sda/sda1": true, "dm-0": true, "sdb": false, "sdc": false, "vda": false, "loop0": false, "md0": false, "absent": false,
	} {
		if got := spins(filepath.Join(sys, device)); got != want {
			t.Errorf("%s spins: %v, want %v", device, got, want)
		}
	}
}
