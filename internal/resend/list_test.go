package resend_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/ident"
	"github.com/kurier/kurier/internal/problem"
	"github.com/kurier/kurier/internal/resend"
)

var threeIDs = []string{"req_1", "req_2", "req_3"}

// sameThree all hold threeIDs. Nothing else in them may be taken for an ID.
var sameThree = map[string]struct{ text, column string }{
	"lines":              {text: "req_1\nreq_2\nreq_3"},
	"BOM, CRLF, repeats": {text: "\ufeffreq_1\r\n\r\n req_2 \r\nreq_1\r\nreq_3\r\n"},
	"CR":                 {text: "req_1\rreq_2\rreq_3\r"},
	"commas":             {text: "req_1, req_2,req_3,"},
	"semicolons":         {text: `"req_1";"req_2"; 'req_3'`},
	"tabs":               {text: "req_1\treq_2\treq_3"},
	"spaces":             {text: "req_1 req_2\u00a0req_3"},
	"wrapped":            {text: "req_1, req_2;\nreq_3"},
	"JSON":               {text: `["req_1", "req_2", "req_3"]`},
	"bullets":            {text: "- req_1\n• “req_2”\n* req_3\u200b"},
	"label":              {text: "Request IDs:\nreq_1, req_2, req_3"},
	"label, in one line": {text: "Request IDs: req_1, req_2, req_3"},
	"prose above":        {text: "Please resend req_other and more\n\nreq_1\nreq_2\nreq_3"},
	"prose with a comma": {text: "Missing since Monday, req_other\nreq_1\nreq_2\nreq_3"},
	"one word above":     {text: "Export\nreq_1\nreq_2\nreq_3"},
	"title above label":  {text: "req_other\nrequest_id\nreq_1\nreq_2\nreq_3"},
	"padded column":      {text: ",req_1,\n,req_2,\n,req_3,"},
	"first column":       {text: "request_id,parent\nreq_1,req_other\nreq_2,Smith, John\n,req_other\nreq_3"},
	"title like a head":  {text: "Request IDs,,\nreq_other,,\nname,Request ID,parent_request_id\na,req_1,req_other\nb,req_2,\nc,req_3,"},
	"sep line":           {text: "sep=;\nBetrag;Anfrage-ID\n1,5;req_1\n2,5;=\"req_2\"\n3,5;req_3"},
	"stray quote":        {text: "note,requestId\n5\" disk,req_1\n\"a\" b\",req_2\nc,req_3"},
	"unnamed index":      {text: ",request_id\n0,req_1\n1,req_2\n2,req_3"},
	"joined exports":     {text: "a,request_id\nx,req_1\na,request_id\ny,req_2\nz,req_3"},
	"column by heading":  {text: "Report\nname;Ref\nreq_other;req_1\nb;req_2\nc;req_3", column: " ref"},
	"column by number":   {text: "req_other\nref,name\nreq_1,a\nreq_2,req_other\nreq_3,c", column: "1"},
	"one of two":         {text: "request_id,Request ID\nreq_other,req_1\nx,req_2\ny,req_3", column: "2"},
	"every column":       {text: "req_1,req_2\nreq_3,req_1", column: "ALL"},
}

func TestListsAreReadAsCustomersSendThem(t *testing.T) {
	t.Parallel()
	for name, input := range sameThree {
		list, err := resend.ReadList(strings.NewReader(input.text), input.column)
		assert.NoError(t, err, name)
		assert.Equal(t, threeIDs, list.IDs, name)
	}
	files, err := filepath.Glob("testdata/*.*")
	require.NoError(t, err)
	require.NotEmpty(t, files)
	for _, file := range files {
		content, err := os.ReadFile(file)
		require.NoError(t, err)
		list, err := resend.ReadList(strings.NewReader(string(content)), "")
		assert.NoError(t, err, file)
		assert.Equal(t, threeIDs, list.IDs, file)
	}
}

func TestWhatIsNoIDIsNamed(t *testing.T) {
	t.Parallel()
	list, err := resend.ReadList(strings.NewReader("Export\nreq_1\n1.2E+11\nreq \x1b[2J2\n"), "")
	require.NoError(t, err)
	assert.Equal(t, resend.List{IDs: []string{"req_1"}, Skipped: []string{"Export", "1.2E+11", "req [2J2"}}, list)
}

func manyIDs(count int) string {
	var text strings.Builder
	for i := range count {
		fmt.Fprintf(&text, "req_%d\n", i)
	}
	return text.String()
}

func TestUnclearListsAreRefusedWithTheCause(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ text, column, code string }{
		{"", "", "resend.no_ids"},
		{"request_id,name\n,\n", "", "resend.no_ids"},
		{"please resend everything", "", "resend.only_other_text"},
		{"req_1,req_8\nreq_2,req_9", "", "resend.which_column"},
		{"req_1,req_8\nreq_2,", "", "resend.which_column"},
		{"req_1,\n,req_9", "", "resend.which_column"},
		{"Hans Müller,req_1\nAnna,req_2", "", "resend.which_column"},
		{"id,reference\n1,req_1", "", "resend.which_column"},
		{"Request IDs,\nname,ref\nanna,req_1", "", "resend.which_column"},
		{"request_id\nreq_1;anna\nreq_2;ben", "", "resend.which_column"},
		{"request_id,Anfrage-ID\nreq_1,req_2", "", "resend.two_columns"},
		{"a,request_id\nx,req_1\nrequest_id,b\nreq_2,y", "", "resend.two_tables"},
		{"name,request_id\nSmith, John,req_1", "", "resend.shifted"},
		{"request_id,note\nreq_1,\"open\nreq_2,x\nreq_3,y", "", "resend.open_quote"},
		{"a,b\n1,2", "c", "resend.no_column"},
		{"a,b\n1,2", "3", "resend.no_column"},
		{"a,b\n1,2", "0", "resend.no_column"},
		{"PK\x03\x04\x14\x00\x06\x00xl/workbook.xml\nreq_1\n", "", "resend.binary"},
		{manyIDs(resend.MaxIDs + 1), "", "delivery.too_many_ids"},
		{strings.Repeat("x", resend.MaxListBytes+1), "", "resend.too_large"},
	} {
		_, err := resend.ReadList(strings.NewReader(c.text), c.column)
		if refusal := problem.From(err); assert.NotNil(t, refusal, "%.60q", c.text) {
			assert.Equal(t, c.code, refusal.Code, "%.60q", c.text)
			assert.NotContains(t, refusal.Error(), "<no value>")
		}
	}
	list, err := resend.ReadList(strings.NewReader(manyIDs(resend.MaxIDs)), "")
	require.NoError(t, err)
	assert.Len(t, list.IDs, resend.MaxIDs)
}

func FuzzReadList(f *testing.F) {
	for _, input := range sameThree {
		f.Add(input.text, input.column)
	}
	f.Fuzz(func(t *testing.T, text, column string) {
		list, err := resend.ReadList(strings.NewReader(text), column)
		if err != nil {
			require.NotNil(t, problem.From(err), "a refusal names its cause: %v", err)
			return
		}
		require.NotEmpty(t, list.IDs)
		for _, id := range list.IDs {
			require.True(t, ident.Valid(id), "%q", id)
		}
		again, err := resend.ReadList(strings.NewReader(list.Text()), "")
		require.NoError(t, err)
		require.Equal(t, list.IDs, again.IDs, "what is sent is what was previewed")
	})
}
