package analytics

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
)

const (
	gridSteps  = 4
	timeLabels = 7
)

// chart shows clicks over time. Its SVG paths fill a box of 1,000 by 100, which the page stretches. Labels are
// positioned by percentages instead, so that they are not stretched.
type chart struct {
	// Lines has the report's own clicks first, and then what they are compared with.
	Lines []line
	// Area is the shape under the first line.
	Area  string
	Grid  []tick
	Times []tick
	Rows  []row
	// Top is the value at the top of the chart.
	Top   int64
	Empty bool
}

// line is one series. Lines differ in their dashes as well as their colours, and a campaign's also has a number.
type line struct {
	Name, Path string
	// Style is a CSS class.
	Style  string
	Clicks int64
	// Number is zero unless the line is a campaign's. It is written at the line's highest point, which is X and Y.
	Number int
	X, Y   string

	series []*kurzv1.StatsBucket
}

type tick struct{ At, Label string }

// row is one bucket in the chart's table.
type row struct {
	Label        string
	Clicks, Bots int64
	// Compared has a cell for each line but the first.
	Compared []cell
}

type cell struct {
	Clicks int64
	// Start is set for the period before, whose buckets have other dates.
	Start string
}

const previousStyle = "previous"

func linesOf(stats *kurzv1.Stats, name string) []line {
	lines := []line{{Name: name, Style: "own", series: stats.GetSeries()}}
	if before := stats.GetPrevious(); before != nil {
		lines = append(lines, line{Name: "The period before", Style: previousStyle, series: before.GetSeries()})
	}
	for i, campaign := range stats.GetComparedCampaigns() {
		lines = append(lines, line{Name: campaign.GetName(), Style: fmt.Sprint("campaign", i+1), Number: i + 1, series: campaign.GetSeries()})
	}
	return lines
}

// timeLayouts returns the formats of a bucket's start on the axis and in the table.
func timeLayouts(interval string, buckets int) (short, long string) {
	switch {
	case interval == "month":
		return "Jan 2006", "January 2006"
	case interval == "week" && buckets > 52:
		return "Jan 2006", "Week of Jan 2, 2006"
	case interval == "week":
		return "Jan 2", "Week of Jan 2, 2006"
	case interval == "day" && buckets > 366:
		return "Jan 2006", "Mon, Jan 2, 2006"
	case interval == "day":
		return "Jan 2", "Mon, Jan 2, 2006"
	case interval == "hour" && buckets > 25:
		return "Jan 2 15h", "Mon, Jan 2, 15:04 MST"
	default:
		return "15:04", "Mon, Jan 2, 15:04 MST"
	}
}

// drawChart draws the series of stats, which the legend calls name, and those that it is compared with.
func drawChart(stats *kurzv1.Stats, name string, zone *time.Location) chart {
	c := chart{Lines: linesOf(stats, name)}
	var most int64
	// In weeks or months, the period before can have one bucket more.
	var buckets int
	for i, l := range c.Lines {
		buckets = max(buckets, len(l.series))
		for _, b := range l.series {
			most = max(most, b.GetClicks())
			c.Lines[i].Clicks += b.GetClicks()
		}
	}
	step := roundStep(most)
	c.Top, c.Empty = step*gridSteps, most == 0
	for i := range int64(gridSteps + 1) {
		c.Grid = append(c.Grid, tick{fmt.Sprintf("%d%%", 100-100*i/gridSteps), compact(i * step)})
	}
	own := stats.GetSeries()
	if len(own) == 0 {
		return c
	}

	for i := range c.Lines {
		c.Lines[i].draw(buckets, c.Top)
	}
	c.Area = c.Lines[0].Path + "V100H0Z"
	short, long := timeLayouts(stats.GetInterval(), len(own))
	every := (max(len(own)-1, 1) + timeLabels - 2) / (timeLabels - 1)
	for i, b := range own {
		if (len(own)-1-i)%every == 0 {
			c.Times = append(c.Times, tick{percent(position(i, buckets)), b.GetStart().AsTime().In(zone).Format(short)})
		}
	}
	c.Rows = tableOf(c.Lines, buckets, func(b *kurzv1.StatsBucket) string { return b.GetStart().AsTime().In(zone).Format(long) })
	return c
}

// position returns how far to the right a bucket is, from 0 to 1.
func position(bucket, buckets int) float64 {
	if buckets == 1 {
		return 0.5
	}
	return float64(bucket) / float64(buckets-1)
}

func percent(fraction float64) string { return fmt.Sprintf("%.2f%%", 100*fraction) }

func (l *line) draw(buckets int, top int64) {
	corners, highest := make([]string, len(l.series)), int64(-1)
	for i, b := range l.series {
		x, y := position(i, buckets), 1-float64(b.GetClicks())/float64(top)
		corners[i] = fmt.Sprintf("%.1f %.2f", 1000*x, 100*y)
		if buckets == 1 {
			// One corner alone would be invisible.
			corners[i] = fmt.Sprintf("0 %.2fH1000", 100*y)
		}
		if b.GetClicks() > highest {
			highest, l.X, l.Y = b.GetClicks(), percent(x), percent(y)
		}
	}
	l.Path = "M" + strings.Join(corners, "L")
}

func tableOf(lines []line, buckets int, label func(*kurzv1.StatsBucket) string) []row {
	rows := make([]row, buckets)
	for i, b := range lines[0].series {
		rows[i] = row{Label: label(b), Clicks: b.GetClicks(), Bots: b.GetBotClicks()}
	}
	for _, l := range lines[1:] {
		for i := range rows {
			var c cell
			if i < len(l.series) {
				c.Clicks = l.series[i].GetClicks()
				if l.Style == previousStyle {
					c.Start = label(l.series[i])
				}
			}
			rows[i].Compared = append(rows[i].Compared, c)
		}
	}
	return rows
}

// Compared returns the lines that the report's own is compared with.
func (c chart) Compared() []line { return c.Lines[1:] }

// roundStep returns the smallest round distance between grid lines with which the value most fits.
func roundStep(most int64) int64 {
	for scale := int64(1); scale < math.MaxInt64/100; scale *= 10 {
		for _, step := range []int64{scale, 2 * scale, 3 * scale, 4 * scale, 5 * scale, 6 * scale, 8 * scale} {
			if step*gridSteps >= most {
				return step
			}
		}
	}
	return math.MaxInt64 / gridSteps
}

func compact(n int64) string {
	value, unit := float64(n), ""
	for _, next := range []string{"k", "M", "B"} {
		if value >= 1000 {
			value, unit = value/1000, next
		}
	}
	return strconv.FormatFloat(value, 'f', -1, 32) + unit
}
