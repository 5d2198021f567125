// Package members serves kurz.v1.MemberService. The interceptors have already checked a call's scope, and put
// its caller in the workspace that it names.
package members

import (
	"cmp"
	"context"
	"errors"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	kurzv1 "github.com/kurz-links/kurz/gen/kurz/v1"
	"github.com/kurz-links/kurz/services/create/internal/accounts"
	"github.com/kurz-links/kurz/services/internal/api/auth"
	"github.com/kurz-links/kurz/services/internal/api/rpc"
	"github.com/kurz-links/kurz/services/internal/store"
)

const maxPageSize = 1000

// Service is a kurzv1.MemberServiceServer.
type Service struct {
	kurzv1.UnimplementedMemberServiceServer

	Accounts *accounts.Service
	// Erase erases an account, or returns store.ErrNotFound.
	Erase func(ctx context.Context, actor, userID string) error
	// InvitationURL returns the address of the page that accepts a token.
	InvitationURL func(token string) string
	// Memberships returns the workspaces that a person belongs to, with their names.
	Memberships func(context.Context, *accounts.Account) ([]*kurzv1.Membership, error)
}

// CreateInvitation implements kurzv1.MemberServiceServer.
func (s *Service) CreateInvitation(ctx context.Context, req *kurzv1.CreateInvitationRequest) (*kurzv1.Invitation, error) {
	i, token, err := s.Accounts.Invite(ctx, auth.CallerFromContext(ctx), req.GetEmail(), auth.Role(req.GetRole()), req.GetRequestId())
	if err != nil {
		return nil, err
	}
	reply := i.Message()
	reply.Url = s.InvitationURL(token)
	return reply, nil
}

// ListInvitations implements kurzv1.MemberServiceServer.
func (s *Service) ListInvitations(ctx context.Context, _ *kurzv1.ListInvitationsRequest) (*kurzv1.ListInvitationsResponse, error) {
	open, err := s.Accounts.Invitations(ctx, auth.CallerFromContext(ctx).Workspace)
	if err != nil {
		return nil, err
	}
	reply := &kurzv1.ListInvitationsResponse{}
	for _, i := range open {
		reply.Invitations = append(reply.Invitations, i.Message())
	}
	return reply, nil
}

// RevokeInvitation implements kurzv1.MemberServiceServer.
func (s *Service) RevokeInvitation(ctx context.Context, req *kurzv1.RevokeInvitationRequest) (*kurzv1.Invitation, error) {
	i, err := s.Accounts.RevokeInvitation(ctx, auth.CallerFromContext(ctx), req.GetId())
	if err != nil {
		return nil, err
	}
	return i.Message(), nil
}

// ListMembers implements kurzv1.MemberServiceServer.
func (s *Service) ListMembers(ctx context.Context, req *kurzv1.ListMembersRequest) (*kurzv1.ListMembersResponse, error) {
	after, size, err := pageOf(req)
	if err != nil {
		return nil, err
	}
	workspace := auth.CallerFromContext(ctx).Workspace
	page, next, err := s.Accounts.Members(ctx, workspace, after, size)
	if err != nil {
		return nil, err
	}
	reply := &kurzv1.ListMembersResponse{NextPageToken: next}
	for _, a := range page {
		if a.In(workspace).Role() != "" || req.GetWithFormer() {
			reply.Members = append(reply.Members, a.MemberMessage(workspace))
		}
	}
	return reply, nil
}

// UpdateMember implements kurzv1.MemberServiceServer.
func (s *Service) UpdateMember(ctx context.Context, req *kurzv1.UpdateMemberRequest) (*kurzv1.Member, error) {
	return s.setRole(ctx, req.GetUserId(), auth.Role(req.GetRole()))
}

// RemoveMember implements kurzv1.MemberServiceServer.
func (s *Service) RemoveMember(ctx context.Context, req *kurzv1.RemoveMemberRequest) (*kurzv1.Member, error) {
	return s.setRole(ctx, req.GetUserId(), "")
}

func (s *Service) setRole(ctx context.Context, userID string, role auth.Role) (*kurzv1.Member, error) {
	caller := auth.CallerFromContext(ctx)
	a, err := s.Accounts.SetRole(ctx, caller, userID, role)
	if err != nil {
		return nil, err
	}
	return a.MemberMessage(caller.Workspace), nil
}

// ListOwners implements kurzv1.MemberServiceServer.
func (s *Service) ListOwners(ctx context.Context, req *kurzv1.ListOwnersRequest) (*kurzv1.ListOwnersResponse, error) {
	page, err := s.ListMembers(ctx, &kurzv1.ListMembersRequest{PageSize: req.GetPageSize(), PageToken: req.GetPageToken()})
	if err != nil {
		return nil, err
	}
	reply := &kurzv1.ListOwnersResponse{NextPageToken: page.GetNextPageToken()}
	for _, m := range page.GetMembers() {
		reply.Owners = append(reply.Owners, &kurzv1.Owner{UserId: m.GetUserId(), Name: m.GetName()})
	}
	return reply, nil
}

// ListUsers implements kurzv1.MemberServiceServer.
func (s *Service) ListUsers(ctx context.Context, req *kurzv1.ListUsersRequest) (*kurzv1.ListUsersResponse, error) {
	after, size, err := pageOf(req)
	if err != nil {
		return nil, err
	}
	page, next, err := s.Accounts.Users(ctx, after, size)
	if err != nil {
		return nil, err
	}
	reply := &kurzv1.ListUsersResponse{NextPageToken: next, Users: make([]*kurzv1.User, len(page))}
	for i := range page {
		if reply.Users[i], err = s.toUser(ctx, &page[i]); err != nil {
			return nil, err
		}
	}
	return reply, nil
}

// UpdateUser implements kurzv1.MemberServiceServer.
func (s *Service) UpdateUser(ctx context.Context, req *kurzv1.UpdateUserRequest) (*kurzv1.User, error) {
	a, err := s.Accounts.SetAdmin(ctx, auth.CallerFromContext(ctx), req.GetUserId(), req.GetAdmin())
	if err != nil {
		return nil, err
	}
	return s.toUser(ctx, &a)
}

// DeleteUser implements kurzv1.MemberServiceServer. Even the last admin may go, because the admin key stays.
func (s *Service) DeleteUser(ctx context.Context, req *kurzv1.DeleteUserRequest) (*kurzv1.DeleteUserResponse, error) {
	caller := auth.CallerFromContext(ctx)
	if !caller.Admin && req.GetUserId() != caller.UserID {
		return nil, status.Error(codes.PermissionDenied, "only the server's admin can erase another person's account")
	}
	err := s.Erase(ctx, caller.Actor(), req.GetUserId())
	if errors.Is(err, store.ErrNotFound) {
		return nil, accounts.ErrNoSuchUser
	}
	if err != nil {
		return nil, err
	}
	return &kurzv1.DeleteUserResponse{}, nil
}

func (s *Service) toUser(ctx context.Context, a *accounts.Account) (u *kurzv1.User, err error) {
	u = a.UserMessage()
	u.Memberships, err = s.Memberships(ctx, a)
	return u, err
}

type pageRequest interface {
	GetPageSize() int32
	GetPageToken() string
}

// pageOf checks a request for a page, whose token is the last id of the page before.
func pageOf(req pageRequest) (after string, size int, err error) {
	if after = req.GetPageToken(); after != "" && !accounts.IsUserID(after) {
		return "", 0, rpc.Invalid("page_token", "is not the next_page_token of an earlier page")
	}
	return after, min(cmp.Or(int(req.GetPageSize()), maxPageSize), maxPageSize), nil
}
