package sheet_test

import (
	"encoding/csv"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/kurier/kurier/internal/sheet"
)

func TestNoCellActsAsAFormula(t *testing.T) {
	t.Parallel()
	for cell, want := range map[string]string{
		"=1+1": "'=1+1", "+1": "'+1", "-req": "'-req", "@SUM(A1)": "'@SUM(A1)", "＝1": "'＝1", "\t=1": "\t'=1",
		"a;=1": "a;'=1", "a\n=1": "a\n'=1", "req-1": "req-1", "a@b.example": "a@b.example", `a,"b"`: `a,"b"`,
	} {
		var file strings.Builder
		w := sheet.NewWriter(&file)
		require.NoError(t, w.Write(cell, ""))
		require.NoError(t, w.Flush())
		row, err := csv.NewReader(strings.NewReader(file.String())).Read()
		require.NoError(t, err)
		assert.Equal(t, []string{want, ""}, row)
	}
}
