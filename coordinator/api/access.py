"""Invitations, credentials, and a bank's standing. Names travel in the body, since they may hold any character."""

from fastapi import APIRouter

from coordinator.access import enrolment, standing
from coordinator.access.directory import list_banks, list_staff
from coordinator.access.principals import add_principal, rotate_token
from coordinator.access.views import BankView, Caller, InvitationRequest, Issued, Named, StaffRequest, StaffView
from coordinator.api.context import Anyone, Applicant, Member, Operator, Staff, Store, Token
from coordinator.views import Explained, Page
from shared.protocol.access import Application, Rotation

router = APIRouter(prefix="/v1", tags=["access"])


@router.get("/me")
def me(caller: Anyone) -> Caller:
    """Whose token this is."""
    return Caller(name=caller.name, role=caller.role)


@router.post("/me/token")
def rotate_own_token(caller: Staff, database: Store) -> Issued:
    """Replace the caller's token. The old one stops working at once."""
    with database.write() as transaction:
        return Issued(name=caller.name, token=rotate_token(transaction, caller.name, caller.name))


@router.get("/staff")
def staff(caller: Staff, database: Store) -> Page[StaffView]:
    with database.read() as connection:
        return Page(items=list_staff(connection), next=None)


@router.post("/staff", status_code=201)
def add_staff(request: StaffRequest, operator: Operator, database: Store) -> Issued:
    with database.write() as transaction:
        return Issued(name=request.name, token=add_principal(transaction, operator.name, request.name, request.role))


@router.post("/invitations", status_code=201)
def invite(request: InvitationRequest, operator: Operator, database: Store) -> Issued:
    """A token that lets one bank join once. It replaces any earlier invitation for that name."""
    with database.write() as transaction:
        return enrolment.invite(transaction, operator.name, request)


@router.post("/revocations", status_code=204)
def revoke(who: Named, operator: Operator, database: Store) -> None:
    """End the access of a bank or a member of staff, or withdraw an invitation."""
    with database.write() as transaction:
        standing.revoke(transaction, operator.name, who.name, who.reason)


@router.get("/banks")
def banks(caller: Anyone, database: Store) -> Page[BankView]:
    """Every bank, and whether it is online. A member sees only itself."""
    with database.read() as connection:
        return Page(items=list_banks(connection, caller.only_bank), next=None)


@router.post("/banks/suspend", status_code=204)
def suspend(who: Named, operator: Operator, database: Store) -> None:
    """No round asks a suspended bank, until it is reinstated."""
    with database.write() as transaction:
        standing.suspend(transaction, operator.name, who.name, who.reason)


@router.post("/banks/reinstate", status_code=204)
def reinstate(who: Named, operator: Operator, database: Store) -> None:
    with database.write() as transaction:
        standing.reinstate(transaction, operator.name, who.name, who.reason)


@router.post("/bank/join", status_code=201)
def join(application: Application, invitation: Applicant, database: Store) -> Caller:
    """Become a member. The bearer token is the invitation's, and is used up."""
    enrolment.check_protocol(application.hello)
    with database.write() as transaction:
        return Caller(name=enrolment.join(transaction, invitation, application.claim), role="member")


@router.post("/bank/rotate", status_code=204)
def rotate(rotation: Rotation, bank: Member, token: Token, database: Store) -> None:
    """Replace the bank's token, and its key if the claim names a new one."""
    with database.write() as transaction:
        enrolment.rotate(transaction, token, rotation)


@router.post("/bank/leave", status_code=204)
def leave(why: Explained, bank: Member, database: Store) -> None:
    with database.write() as transaction:
        standing.leave(transaction, bank.name, why.reason)
