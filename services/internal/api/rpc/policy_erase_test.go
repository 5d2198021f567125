package rpc

import (
	"testing"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/internal/api/auth"
)

func TestOnlyASessionMayEraseItsAccountEvenInASuspendedWorkspace(t *testing.T) {
	const method = kurzv1.MemberService_DeleteUser_FullMethodName
	if err := permit(auth.Caller{SessionID: "ses_1", UserID: "usr_1", Suspended: true}, method); err != nil {
		t.Errorf("a session: %v", err)
	}
	if err := permit(auth.Caller{KeyID: "key_1", UserID: "usr_1", Scopes: auth.AllScopes()}, method); err == nil {
		t.Error("a personal key may erase an account")
	}
}
