// Package storetext turns all that a store holds into text, so that a test can search it for a marker.
package storetext

import (
	"bytes"
	"encoding/base64"
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/klauspost/compress/zstd"

	"github.com/kurz-links/kurz/services/internal/store"
)

var (
	zstdMagic    = []byte{0x28, 0xb5, 0x2f, 0xfd}
	quotedBase64 = regexp.MustCompile(`"([A-Za-z0-9+/]{8,}={0,2})"`)
)

// Dump returns a line for each record of a store's dump. Compressed and base64 parts of documents are decoded.
func Dump(t testing.TB, from store.Dumper) string {
	t.Helper()
	// The delta of an audit row takes its snapshot for a dictionary. With zeros in its place, it decodes to all that
	// it adds to the snapshot, which has a line of its own.
	z, err := zstd.NewReader(nil, zstd.WithDecoderConcurrency(1), zstd.WithDecoderDictRaw(0, make([]byte, 1<<20)), zstd.IgnoreChecksum(true))
	if err != nil {
		t.Fatal(err)
	}
	defer z.Close()
	var text []byte
	_, err = from.Dump(t.Context(), func(r store.Record) error {
		switch d := r.Document; {
		case d != nil:
			text = fmt.Appendf(text, "%s %s %q", d.Collection, d.ID, d.Body)
			if at := bytes.Index(d.Body, zstdMagic); at >= 0 {
				// The envelope's checksum follows the frame, and is reported as a bad second frame.
				plain, _ := z.DecodeAll(d.Body[at:], nil)
				text = fmt.Appendf(text, " %q", plain)
			}
			for _, match := range quotedBase64.FindAllSubmatch(d.Body, -1) {
				plain, _ := base64.StdEncoding.AppendDecode(nil, match[1]) // Other text can look like base64.
				text = fmt.Appendf(text, " %q", plain)
			}
		case r.Link != nil:
			text = fmt.Appendf(text, "link %+v", *r.Link)
		case r.Clicks != nil:
			text = fmt.Appendf(text, "clicks of %s%s %q", r.Clicks.Subject.Workspace, r.Clicks.Subject.Link.Code, r.Clicks.Parts)
		default:
			return fmt.Errorf("damaged: %s", r.Damage.Description)
		}
		text = append(text, '\n')
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

// Find returns the start of each line of a Dump that holds the marker. That names its record.
func Find(dump, marker string) (records []string) {
	for line := range strings.Lines(dump) {
		if strings.Contains(line, marker) {
			records = append(records, fmt.Sprintf("%.100s", strings.TrimSpace(line)))
		}
	}
	return records
}
