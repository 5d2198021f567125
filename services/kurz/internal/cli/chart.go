package cli

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
)

const (
	chartRows    = 6
	chartColumns = 66
)

var eighths = []rune(" ▁▂▃▄▅▆▇█")

// chart draws values as a bar chart, with the labels first and last below it. If there are too many
// values for the width, each bar shows the sum of perBar values.
func chart(values []int64, first, last string) (drawing string, perBar int) {
	bars, perBar := barsOf(values)
	top, width := max(slices.Max(bars), 1), min(chartColumns/len(bars), 4)
	scale := strconv.FormatInt(top, 10)

	var out strings.Builder
	for row := chartRows - 1; row >= 0; row-- {
		line := strings.Repeat(" ", len(scale)) + " │"
		if row == chartRows-1 {
			line = scale + " ┤"
		}
		var cells strings.Builder
		for _, bar := range bars {
			// Rounding up keeps a single click visible beside a peak.
			height := int((bar*chartRows*8 + top - 1) / top)
			cells.WriteString(strings.Repeat(string(eighths[min(max(height-row*8, 0), 8)]), max(width-1, 1)))
			cells.WriteString(strings.Repeat(" ", min(width-1, 1)))
		}
		out.WriteString(strings.TrimRight(line+cells.String(), " ") + "\n")
	}
	length := width * len(bars)
	fmt.Fprintf(&out, "%*s └%s\n", len(scale), "0", strings.Repeat("─", length))
	fmt.Fprintf(&out, "%*s  %s", len(scale), "", first)
	if last != first {
		fmt.Fprintf(&out, "  %*s", max(length-len(first)-2, 0), last)
	}
	return out.String(), perBar
}

// barsOf sums values in groups of perBar, so that they fit the width.
func barsOf(values []int64) (bars []int64, perBar int) {
	perBar = max((len(values)+chartColumns-1)/chartColumns, 1)
	for group := range slices.Chunk(values, perBar) {
		var sum int64
		for _, v := range group {
			sum += v
		}
		bars = append(bars, sum)
	}
	return bars, perBar
}

// sparklines draws each series in one line, all to the same scale.
func sparklines(series [][]int64) []string {
	bars, top := make([][]int64, len(series)), int64(1)
	for i, values := range series {
		bars[i], _ = barsOf(values)
		for _, bar := range bars[i] {
			top = max(top, bar)
		}
	}
	lines := make([]string, len(series))
	for i := range bars {
		var line strings.Builder
		for _, bar := range bars[i] {
			line.WriteRune(eighths[(bar*8+top-1)/top])
		}
		lines[i] = "│" + line.String() + "│"
	}
	return lines
}
