#include "api/remote/cluster.h"

#include <algorithm>
#include <utility>

#include "api/proto/status.h"

namespace keelson::remote {
namespace {

constexpr net::Duration retry_step = std::chrono::milliseconds(25);
constexpr net::Duration longest_retry_delay = std::chrono::milliseconds(500);

// A member that is cut off from its leader then refuses calls and ends watches, and does not hang.
net::Headers require_leader() { return {{"hasleader", "true"}}; }

}  // namespace

struct Cluster::Request {
  std::string path;
  std::string message;
  Repeat repeat = Repeat::never;
  net::Clock::time_point deadline;
  Done<std::string> done;
  size_t failures = 0;
};

bool is_outage(const net::GrpcStatus& status) {
  using enum net::GrpcCode;
  return status.code == unavailable || status.code == deadline_exceeded ||
         status.code == cancelled || status.code == internal;
}

Result<std::unique_ptr<Cluster>> Cluster::create(const Options& options) {
  if (options.endpoints.empty()) return fail(Code::invalid_argument, "no etcd endpoint was given");
  auto cluster = std::make_unique<Cluster>(options.request_timeout);
  const net::GrpcChannelOptions channel_options{.tls = options.tls,
                                                .connect_timeout = options.connect_timeout};
  for (const net::Endpoint& endpoint : options.endpoints) {
    KEELSON_LET(channel, net::GrpcChannel::create(cluster->loop_, endpoint, channel_options));
    cluster->members_.push_back(std::move(channel));
  }
  return cluster;
}

Cluster::~Cluster() {
  loop_.run_and_wait([this] {
    closing_ = true;
    retries_.clear();
  });
  members_.clear();
  loop_.stop();
}

Cluster::Stream Cluster::open(std::string_view path, std::function<void()> on_ready) {
  const size_t member = current_;
  return {members_[member]->open(path, {.metadata = require_leader()}, std::move(on_ready)),
          member};
}

void Cluster::leave(size_t member) {
  current_.compare_exchange_strong(member, (member + 1) % members_.size());
}

void Cluster::send(std::string_view path, std::string message, Repeat repeat,
                   Done<std::string> done) {
  attempt(
      std::make_unique<Request>(Request{std::string(path), std::move(message), repeat,
                                        net::Clock::now() + request_timeout_, std::move(done)}));
}

void Cluster::attempt(std::unique_ptr<Request> request) {
  const size_t member = current_;
  const Request& sent = *request;
  members_[member]->start(
      sent.path, sent.message, {require_leader(), sent.deadline - net::Clock::now()},
      [this, member, request = std::move(request)](net::GrpcReply reply) mutable {
        if (!closing_) on_reply(std::move(request), member, std::move(reply));
      });
}

void Cluster::on_reply(std::unique_ptr<Request> request, size_t member, net::GrpcReply reply) {
  const net::GrpcStatus& status = reply.status;
  if (status.ok()) return request->done(std::move(reply.message));
  if (!is_outage(status)) {
    return request->done(fail(proto::to_error(static_cast<int>(status.code), status.message)));
  }
  leave(member);
  if (request->repeat == Repeat::never && !reply.unsent) {
    return request->done(
        fail(Code::unavailable, "{}; the write may or may not have been made", status.message));
  }
  // The other members are tried at once; only a whole round of failures brings a pause.
  const auto rounds = static_cast<int>(++request->failures / members_.size());
  const net::Duration delay = std::min(rounds * retry_step, longest_retry_delay);
  if (net::Clock::now() + delay + retry_step >= request->deadline) {
    return request->done(fail(Code::unavailable, "{}", status.message));
  }
  const auto place = retries_.emplace(retries_.end());
  *place = loop_.after(delay, [this, place, request = std::move(request)]() mutable {
    retries_.erase(place);
    attempt(std::move(request));
  });
}

Error Cluster::unreadable_reply() {
  return {Code::unavailable, "the server's reply is not a message of etcd's protocol"};
}

}  // namespace keelson::remote
