package connect_test

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/gyre/gyre/timely"
	"github.com/gyre/gyre/timely/connect"
)

type sale struct {
	SoldAt time.Time
	Shop   string
	Amount float64
}

func readSales(t *testing.T, text string, opts connect.ReadOptions) ([]string, error) {
	path := save(t, "sales.txt", text)
	return gather(t, 2, func(g *timely.Graph) timely.Stream[sale] { return connect.Read[sale](g, path, opts) })
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	const clean = "sold_at,shop,amount\n2024-01-02 09:30:00,Zoë,1234.5\n2024-01-31 18:00:00,,-0.25\n"
	const object = `{"sold_at":"2024-01-02T09:30:00Z","shop":"Zoë","amount":1234.5}` + "\n"
	swap := func(pairs ...string) string { return strings.NewReplacer(pairs...).Replace(clean) }
	for name, c := range map[string]struct {
		text string
		opts connect.ReadOptions
	}{
		"clean":            {text: clean},
		"Windows":          {text: "\ufeff" + swap("\n", "\r\n")},
		"old Mac":          {text: swap("\n", "\r")},
		"no last line end": {text: strings.TrimSpace(clean)},
		"tabs":             {text: swap(",", "\t")},
		"bars":             {text: swap(",", "|")},
		"German":           {text: "Sold At;SHOP;Amount\n02.01.2024 09:30;Zoë;1.234,5\n31.01.2024 18:00;;-0,25\n"},
		"French":           {text: "sep=;\nsold at;shop;amount\n02/01/2024 09:30;Zoë;1\u00a0234,5\n31/01/2024 18:00;;\u22120,25\n"},
		"American":         {text: "SoldAt,Shop,Amount\n1/2/2024 9:30 AM,Zoë,\"1,234.50\"\n1/31/2024 6:00:00 PM,,(0.25)\n"},
		"month names":      {text: swap("2024-01-02", `"Tue, 2 Jan 2024`, "09:30:00", `09:30:00 GMT"`, "2024-01-31", "31-Jan-24")},
		"zones":            {text: swap("02 09:30:00", "02T15:00:00+05:30", "31 18:00:00", "31T13:00:00.000-0500")},
		"Unix times":       {text: swap("2024-01-02 09:30:00", "1704187800", "2024-01-31 18:00:00", "1706724000000")},
		"title":            {text: "Sales report,,\n,,\n# Exported: \"today\n\n" + clean},
		"empty rows":       {text: swap("5\n", "5\n\n  \n,,\n")},
		"blanks":           {text: swap(",", " , ", "Zoë", `"Zoë"`)},
		"trailing commas":  {text: swap("\n", ",\n")},
		"other columns":    {text: "note,amount,shop,sold_at\n\"a,\n\"\"b\"\"\",1.2345e3,Zoë,2024/01/02 09:30\n5\" pipe,-.25,\"\",2024/1/31 18:00\n"},
		"JSON":             {text: object + `{"sold_at":1706724000,"amount":-0.25}`},
		"JSON, loosely": {text: "\n" + ` { "Amount" : "1,234.5", "x": [{"y":"}"}], "SHOP":"Zo\u00eb", "soldAt": "2024-01-02 09:30" } ` +
			"\r\n\r\n" + `{"sold_at":"1/31/2024 18:00","shop":null,"amount":-25e-2}` + "\r\n"},
		"no header":    {swap("sold_at,shop,amount\n", "", ",", ";"), connect.ReadOptions{Header: []string{"SoldAt", "Shop", "Amount"}}},
		"other names":  {swap("sold_at", "when", "amount", "€"), connect.ReadOptions{Columns: map[string]string{"SoldAt": "When", "Amount": "€"}}},
		"local times":  {swap("09:30", "10:30", "18:00", "19:00"), connect.ReadOptions{Zone: time.FixedZone("", 3600)}},
		"serial dates": {swap("2024-01-02 09:30:00", "45293.3958333333", "2024-01-31 18:00:00", "45322.75"), connect.ReadOptions{TimeUnit: connect.SpreadsheetDays}},
		"layout":       {swap("2024-01-", "202401", ":00,", ",", ":", ""), connect.ReadOptions{TimeLayout: "20060102 1504"}},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := readSales(t, c.text, c.opts)
			expect(t, got, err, "{2024-01-02 09:30:00 +0000 UTC Zoë 1234.5}", "{2024-01-31 18:00:00 +0000 UTC  -0.25}")
		})
	}
}

func TestAmbiguityNamesItsOption(t *testing.T) {
	for _, c := range []struct {
		row, option string
		settled     connect.ReadOptions
		want        string
	}{
		{"01/02/2024;a;1", "DateOrder", connect.ReadOptions{DateOrder: connect.DayFirst}, "2024-02-01 00:00:00 +0000 UTC a 1"},
		{"01/02/2024;a;1", "DateOrder", connect.ReadOptions{DateOrder: connect.MonthFirst}, "2024-01-02 00:00:00 +0000 UTC a 1"},
		{"13/02/24;a;1", "DateOrder", connect.ReadOptions{DateOrder: connect.DayFirst}, "2024-02-13 00:00:00 +0000 UTC a 1"},
		{"2024-01-02;a;1.234", "DecimalMark", connect.ReadOptions{DecimalMark: ','}, "2024-01-02 00:00:00 +0000 UTC a 1234"},
		{"2024-01-02;a;1,234", "DecimalMark", connect.ReadOptions{DecimalMark: ','}, "2024-01-02 00:00:00 +0000 UTC a 1.234"},
		{"45293;a;1", "TimeUnit", connect.ReadOptions{TimeUnit: time.Second}, "1970-01-01 12:34:53 +0000 UTC a 1"},
		{
			"2024-01-02 00:00 IST;a;1", "Zone",
			connect.ReadOptions{TimeLayout: "2006-01-02 15:04 MST", Zone: time.FixedZone("IST", 7200)},
			"2024-01-01 22:00:00 +0000 UTC a 1",
		},
	} {
		text := "sold_at;shop;amount\n" + c.row + "\n"
		_, err := readSales(t, text, connect.ReadOptions{Rejects: func(timely.Stream[connect.BadRecord]) {}})
		if expectError(t, err, "sales.txt:2: ", "ReadOptions."+c.option); !errors.As(err, new(*connect.AmbiguityError)) {
			t.Errorf("%v is no AmbiguityError", err)
		}
		got, err := readSales(t, text, c.settled)
		expect(t, got, err, "{"+c.want+"}")
	}
}

func TestALateDecimalCommaIsAmbiguous(t *testing.T) {
	text := "sold_at,shop,amount\n" + strings.Repeat("2024-01-02,a,1.234\n", 1001) + "2024-01-02,a,\"1,5\"\n"
	_, err := readSales(t, text, connect.ReadOptions{})
	expectError(t, err, "sales.txt:1003: ", "ReadOptions.DecimalMark")
}

func TestFaultsNameLineAndCause(t *testing.T) {
	const head, object = "sold_at,shop,amount\n2024-01-02,\"a\nb\",1.5\n", `{"sold_at":"2024-01-02","shop":"a","amount":1}` + "\n"
	for text, want := range map[string]string{
		"Report\ntime,shop,amount\n":                        `:2: there is no column "SoldAt" among "time", "shop", "amount"`,
		"sold_at,shop,Sold at,amount\n":                     `:1: "SoldAt" could be column 1 or column 3`,
		head + "2024-01-02,a\n":                             ":4: the row has 2 cells, but there are 3 columns",
		head + "2024-01-02,a,1,5\n":                         ":4: the row has 4 cells",
		head + "2024-01-02,a,\n":                            ":4: Amount: the value is empty",
		head + "2024-01-02,a,n/a\n":                         `:4: Amount: "n/a" is not a number`,
		head + "2024-02-30,a,1\n":                           `:4: SoldAt: "2024-02-30" is not on the calendar`,
		head + "Total,,1.5\n":                               `:4: SoldAt: "Total" is not a time`,
		head + "2024-01-02,\"a,1\n2024-01-02,b,1\n":         ":4: a quote is never closed",
		head + "2024-01-02,\"a\"b,1\n":                      ":4: text follows a closing quote",
		head + "2024-01-02,Zo\xeb,1\n":                      `:4: Shop: "Zo\xeb" is not UTF-8`,
		"// exported\n" + object:                            ":1: the line is not a JSON object",
		"[\n" + object + "]":                                ":1: this JSON does not have one object a line",
		"{\n  \"shop\": 1\n}":                               ":1: this JSON does not have one object a line",
		`{"time":1,"shop":2,"amount":3}`:                    `:1: there is no key "SoldAt" among "time", "shop", "amount"`,
		object + `{"sold_at":"2024-01-02"}`:                 ":2: Amount: the key is missing",
		object + `{"amount":1,"amount":2,"sold_at":1e9`:     ":2: the line is not a JSON object: unexpected end",
		object + `{"amount":1,"amount":2,"sold_at":null}`:   ":2: SoldAt: the value is empty",
		object + `{"sold_at":"2024-01-02","amount":[1]}`:    ":2: Amount: the value is an object or array",
		head + "\"" + strings.Repeat("x\n", 8<<20+8) + "\n": ":4: the record is longer than the limit of 16 MiB",
	} {
		_, err := readSales(t, text, connect.ReadOptions{})
		expectError(t, err, "sales.txt"+want)
	}
}
