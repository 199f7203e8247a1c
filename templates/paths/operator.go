package paths

// The steps of a resend and the operators themselves.
const (
	OperatorResendPreview = OperatorResend + "/preview"
	Operators             = "/operator/operators"
	RemoveOperator        = Operators + "/remove"
)
