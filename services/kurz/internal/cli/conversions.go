package cli

import (
	"cmp"
	"context"
	"fmt"
	"strings"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/pkg/client"
	"github.com/kurz-links/kurz/services/internal/model/money"
)

type conversionCommands struct {
	Create conversionCreateCommand `cmd:"" aliases:"report" help:"Report a sign-up or a sale for a click. It is safe to repeat."`
}

type conversionCreateCommand struct {
	ClickID    string `arg:"" help:"The value of kurz_id in the address that the visitor was sent to."`
	Name       string `env:"-" required:"" help:"What happened, such as sign-up or sale."`
	ExternalID string `env:"-" required:"" placeholder:"ID" help:"Your own id of this event, such as order-1042. One id counts once."`
	Amount     int64  `env:"-" placeholder:"N" help:"What it brought in, in the currency's minor unit: 1999 for 19.99 EUR."`
	Currency   string `env:"-" placeholder:"CODE" help:"The ISO 4217 code of the amount's currency, such as EUR."`
	inWorkspace
	connection
}

func (c *conversionCreateCommand) Run(ctx context.Context) error {
	return c.call(func(kurz *client.Client) error {
		conversion, err := kurz.CreateConversion(ctx, &kurzv1.CreateConversionRequest{
			ClickId: c.ClickID, Name: c.Name, ExternalId: c.ExternalID, Amount: c.Amount, Currency: c.Currency, WorkspaceId: c.Workspace,
		})
		if err != nil {
			return err
		}
		return c.printResult(conversion, func(t table) {
			t.field("Name", conversion.GetName())
			t.field("External ID", conversion.GetExternalId())
			if conversion.GetCurrency() != "" {
				t.field("Amount", money.Format(conversion.GetAmount(), conversion.GetCurrency()))
			}
			t.field("Reported", timeText(conversion.GetCreatedAt()))
		})
	})
}

// addConversions adds nothing to stats without conversions, since most links never have any.
func addConversions(t table, stats *kurzv1.Stats) {
	previous := stats.GetPrevious()
	if stats.GetConversions()+previous.GetConversions() == 0 {
		return
	}
	conversions, rate, revenue := number(stats.GetConversions()), percent(stats.GetConversionRate())+" of clicks", revenueText(stats.GetRevenue())
	if previous != nil {
		conversions += " (" + change(previous.GetConversions(), stats.GetConversions()) + ")"
		rate += " (" + percent(previous.GetConversionRate()) + " before)"
	}
	if before := revenueText(previous.GetRevenue()); before != "" {
		revenue = cmp.Or(revenue, "none") + " (" + before + " before)"
	}
	t.row()
	t.row("Conversions", conversions)
	t.row("Rate", rate)
	t.field("Revenue", revenue)
	if names := stats.GetConversionNames(); len(names) > 0 {
		t.row()
		t.row("NAME", "CONVERSIONS", "REVENUE")
		for _, n := range names {
			t.row(n.GetName(), number(n.GetConversions()), revenueText(n.GetRevenue()))
		}
	}
	if test := stats.GetSplitTest(); test != nil {
		addSplitTest(t, test)
	}
}

func addSplitTest(t table, test *kurzv1.SplitTest) {
	t.row()
	t.row("VARIANT", "CLICKS", "CONVERTED", "RATE", "95% INTERVAL", "REVENUE")
	for _, v := range test.GetVariants() {
		t.row(v.GetName(), number(v.GetClicks()), number(v.GetConvertedClicks()), percent(v.GetConversionRate()),
			percent(v.GetRateLow())+" to "+percent(v.GetRateHigh()), revenueText(v.GetRevenue()))
	}
	t.row()
	t.row(test.GetVerdict())
	t.field("Winner", test.GetWinner())
}

func percent(rate float64) string { return fmt.Sprintf("%.2f%%", 100*rate) }

func revenueText(revenue []*kurzv1.Revenue) string {
	var parts []string
	for _, r := range revenue {
		parts = append(parts, money.Format(r.GetAmount(), r.GetCurrency()))
	}
	return strings.Join(parts, " + ")
}
