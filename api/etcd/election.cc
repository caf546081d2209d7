// The Election service.
#include <utility>

#include "api/etcd/contest.h"
#include "api/etcd/kv.h"
#include "api/proto/election.pb.h"

namespace keelson::etcd {
namespace {

namespace election = v3electionpb;

Error no_leader_key() { return {Code::internal, R"("leader" field must be provided)"}; }

void serve_campaign(Call call, election::CampaignRequest& request) {
  contend(std::move(call), {request.name(), {request.lease()}, request.value()},
          [name = request.name()](Call& winner, const Entry& entry, Revision revision) {
            election::CampaignResponse reply;
            reply.mutable_header()->set_revision(revision.value);
            election::LeaderKey& leader = *reply.mutable_leader();
            leader.set_name(name);
            leader.set_key(entry.key);
            leader.set_rev(entry.create_revision.value);
            leader.set_lease(entry.lease.value);
            winner.reply(reply);
          });
}

void serve_proclaim(Call call, election::ProclaimRequest& request) {
  if (!request.has_leader()) return call.fail(no_leader_key());
  const election::LeaderKey& leader = request.leader();
  Put put{leader.key(), request.value(), {leader.lease()}};
  put.keep_lease = !put.lease;
  commit_for(std::move(call), {{was_created_at(leader.key(), {leader.rev()})}, {std::move(put)}},
             [](Call& done, Outcome& outcome) {
               if (outcome.succeeded) return answer_with_revision(done, outcome);
               done.fail({Code::internal, "election: not leader"});
             });
}

void serve_resign(Call call, election::ResignRequest& request) {
  if (!request.has_leader()) return call.fail(no_leader_key());
  const election::LeaderKey& leader = request.leader();
  commit_for(std::move(call),
             {{was_created_at(leader.key(), {leader.rev()})}, {Erase{{leader.key()}}}},
             answer_with_revision);
}

election::LeaderResponse leader_reply(const Core& core, const Entry& leader, Revision revision) {
  election::LeaderResponse reply;
  reply.mutable_header()->set_revision(revision.value);
  core.stamp(*reply.mutable_header());
  proto::to_wire(leader, *reply.mutable_kv());
  return reply;
}

Result<election::LeaderResponse> find_leader(Core& core, const auth::Caller& caller,
                                             const election::LeaderRequest& request) {
  const Range range = first_in_line(request.name());
  if (!core.policy.may_read(caller, range.keys)) return denied();
  KEELSON_LET(found, core.store.range(range));
  if (found.entries.empty()) return fail(Code::internal, "election: no leader");
  return leader_reply(core, found.entries[0], found.revision);
}

// Reads the leader, then follows its proclamations until it goes, and reads again.
class ObserveStream final : public net::GrpcStream,
                            public std::enable_shared_from_this<ObserveStream> {
 public:
  using Request = election::LeaderRequest;
  using Reply = election::LeaderResponse;
  static constexpr bool takes_stream = false;

  ObserveStream(Core& core, net::ExchangePtr exchange)
      : core_(core), exchange_(std::move(exchange)) {}

  void on_message(std::string_view message) override {
    if (std::exchange(started_, true)) return;
    if (!proto::parse(message, request_)) {
      ending_ = unreadable(request_);
      return;
    }
    check(core_.policy.identify(exchange_->request()).and_then([&](auth::Caller caller) {
      caller_ = std::move(caller);
      return read_leader();
    }));
  }

  net::GrpcPull pull(net::GrpcWriter& out) override {
    bool more = false;
    if (!ending_ && watcher_ && !reading_) check(follow(more));
    if (ending_) return *ending_;
    for (const Reply& reply : std::exchange(news_, {})) out.write_proto(reply);
    return more ? net::Pull::more : net::Pull::idle;
  }

  void close() { watcher_.reset(); }

 private:
  void check(const Result<>& result) {
    if (!result) ending_ = grpc_status(result.error());
  }

  [[nodiscard]] Result<> check_right() const {
    if (!core_.policy.may_read(caller_, contest_keys(request_.name()))) return denied();
    return {};
  }

  // The watcher comes first and the read is at its revision, so that nothing falls between them.
  Result<> read_leader() {
    KEELSON_TRY(check_right());
    Range range = first_in_line(request_.name());
    KEELSON_LET(watcher, core_.hub.watch({.keys = range.keys, .defer_history = true},
                                         [exchange = exchange_] { exchange->wake(); }));
    range.revision = watcher->created();
    watcher_ = std::move(watcher);
    reading_ = true;
    std::ignore = core_.catch_up.submit([stream = shared_from_this(), range = std::move(range)] {
      stream->exchange_->post(
          [stream, revision = range.revision, found = stream->core_.store.range(range)] {
            stream->check(stream->take_leader(found, revision));
            stream->exchange_->wake();
          });
    });
    return {};
  }

  Result<> take_leader(const Result<RangeOutcome>& found, Revision revision) {
    reading_ = false;
    if (!found && found.error().code == Code::compacted) return read_leader();
    KEELSON_TRY(found);
    leader_key_.clear();
    if (!found->entries.empty()) announce(found->entries[0], revision);
    return {};
  }

  void announce(const Entry& leader, Revision revision) {
    const bool is_known = leader.mod_revision == announced_ && leader.key == announced_key_;
    leader_key_ = announced_key_ = leader.key;
    announced_ = leader.mod_revision;
    if (!is_known) news_.push_back(leader_reply(core_, leader, revision));
  }

  Result<> follow(bool& more) {
    KEELSON_LET(update, watcher_->poll({.max_bytes = net::pull_bytes}));
    KEELSON_TRY(check_right());
    for (const auto& batch : update.batches) {
      for (const Event* event : batch->events) {
        if (!leader_key_.empty() && event->entry.key != leader_key_) continue;
        if (event->type == Event::Type::erase) return read_leader();
        announce(event->entry, event->entry.mod_revision);
      }
    }
    // An observer that has fallen behind wants the present leader, and not those in between.
    if (update.needs_history || update.compacted) return read_leader();
    more = update.more;
    return {};
  }

  Core& core_;
  const net::ExchangePtr exchange_;
  Request request_;
  auth::Caller caller_;
  bool started_ = false;
  bool reading_ = false;
  std::unique_ptr<Watcher> watcher_;
  std::string leader_key_;  // Empty while there is none.
  std::string announced_key_;
  Revision announced_;
  std::vector<Reply> news_;
  std::optional<net::GrpcStatus> ending_;
};

}  // namespace

void add_election_methods(Methods& methods, Core& core) {
  methods.unary<election::CampaignRequest>("v3electionpb.Election/Campaign", "election/campaign",
                                           Access::user, serve_campaign);
  methods.unary<election::ProclaimRequest>("v3electionpb.Election/Proclaim", "election/proclaim",
                                           Access::user, serve_proclaim);
  methods.unary<election::ResignRequest>("v3electionpb.Election/Resign", "election/resign",
                                         Access::user, serve_resign);
  methods.slow<election::LeaderRequest>("v3electionpb.Election/Leader", "election/leader",
                                        Access::user, core.readers, find_leader);
  methods.stream<ObserveStream>("v3electionpb.Election/Observe", "election/observe", core);
}

}  // namespace keelson::etcd
