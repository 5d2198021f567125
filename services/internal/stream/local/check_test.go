package local

import (
	"os"
	"path/filepath"
	"slices"
	"testing"
)

func TestCheckNamesDamageButNoUnfinishedWrite(t *testing.T) {
	dir := t.TempDir()
	publish(t, openLog(t, dir), 1, 2, 3)
	segment := filepath.Base(segmentFiles(t, dir)[0])
	for name, c := range map[string]struct {
		file    string
		change  func([]byte) []byte
		damaged bool
		refused bool
	}{
		"nothing":             {file: segment, change: flip()},
		"a torn tail":         {file: segment, change: func(data []byte) []byte { return data[:len(data)-3] }},
		"a header":            {file: segment, change: flip(3), damaged: true},
		"a frame's length":    {file: segment, change: flip(segmentHeader + 3), damaged: true},
		"a record":            {file: segment, change: flip(segmentHeader + frameHeader + 2), damaged: true},
		"one copy of cursor":  {file: cursorFile, change: flip(5), damaged: true},
		"half of the cursor":  {file: cursorFile, change: func(data []byte) []byte { return data[:cursorDistance/2] }, damaged: true},
		"the cursor's copies": {file: cursorFile, change: flip(5, cursorDistance+5), damaged: true, refused: true},
		"no cursor":           {file: cursorFile, damaged: true, refused: true},
	} {
		t.Run(name, func(t *testing.T) {
			dir := crashCopy(t, dir)
			path := filepath.Join(dir, c.file)
			if c.change == nil {
				must(t, os.Remove(path))
			} else {
				rewrite(t, path, c.change)
			}
			var got, want []string
			if c.damaged {
				want = []string{path}
			}
			must(t, Check(dir, func(path, _ string) { got = append(got, path) }))
			if err := Verify(dir); !slices.Equal(got, want) || (err != nil) != c.refused {
				t.Errorf("Check names %v, and Verify gives %v", got, err)
			}
		})
	}
}
