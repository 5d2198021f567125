package settings

import (
	"os"
	"time"

	"github.com/kurz-links/kurz/services/internal/server/datadir"
)

// archiveIsOn and archiveIsOff accept true and false too, because Helm reads a bare on or off as those.
func (s *Settings) archiveIsOn() bool  { return s.Archive == "on" || s.Archive == "true" }
func (s *Settings) archiveIsOff() bool { return s.Archive == "off" || s.Archive == "false" }

// defaultArchiveBytes limits an archive in the data directory, unless a quarter of the disk is less.
const defaultArchiveBytes = 10 << 30

// ArchiveConfig is the archive's settings, with the defaults filled in.
type ArchiveConfig struct {
	// Location is empty if the archive is off.
	Location string
	// Retention and MaxBytes are 0 for no limit.
	Retention time.Duration
	MaxBytes  int64
	ScanLimit int64
}

// ArchiveConfig works out where the archive is. Without --archive, it is on if the data directory has its folder,
// which a new one does.
func (s *Settings) ArchiveConfig() ArchiveConfig {
	c := ArchiveConfig{Location: s.Archive, Retention: s.ArchiveRetention, ScanLimit: s.ArchiveScanLimit}
	own := datadir.Archive(s.DataDir)
	_, absent := os.Stat(own)
	switch {
	case s.archiveIsOff():
		c.Location = ""
	case s.archiveIsOn(), s.Archive == "" && s.Store == StoreEmbedded && absent == nil:
		c.Location, c.MaxBytes = own, defaultArchiveBytes
		if quarter := datadir.DiskBytes(s.DataDir) / 4; quarter > 0 {
			c.MaxBytes = min(c.MaxBytes, quarter)
		}
	}
	if s.ArchiveMaxSize != nil {
		c.MaxBytes = int64(*s.ArchiveMaxSize)
	}
	return c
}
