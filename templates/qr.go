package templates

import (
	"fmt"
	"image/color"
	"strings"

	"github.com/boombuler/barcode/qr"
)

// quietZone is the margin that scanners need, in modules.
const quietZone = 4

// QRCode is a text drawn as an SVG path, in a square with sides of Size.
type QRCode struct {
	Size int
	Path string
}

// DrawQRCode encodes a text.
func DrawQRCode(text string) (QRCode, error) {
	code, err := qr.Encode(text, qr.M, qr.Auto)
	if err != nil {
		return QRCode{}, fmt.Errorf("draw QR code: %w", err)
	}
	var path strings.Builder
	modules := code.Bounds().Dx()
	for y := range modules {
		for x := range modules {
			if code.At(x, y) == color.Black {
				fmt.Fprintf(&path, "M%d %dh1v1h-1z", x+quietZone, y+quietZone)
			}
		}
	}
	return QRCode{Size: modules + 2*quietZone, Path: path.String()}, nil
}
