package paths

// The steps of a resend, refused SQL calls and the operators themselves.
const (
	OperatorResendPreview = OperatorResend + "/preview"
	OperatorRefusals      = "/operator/refusals"
	Operators             = "/operator/operators"
	RemoveOperator        = Operators + "/remove"
)
