package templates

import (
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestAReceiversAnswerCannotHideOrReorderText(t *testing.T) {
	t.Parallel()
	shown := httpMessage([]byte("HTTP/1.1 500\r\nServer: x\r\n"), []byte("a\u202eb\x00\xff"))
	assert.Equal(t, "HTTP/1.1 500\nServer: x\n\n"+`a\u202eb\u0000\xff`, shown)
}
