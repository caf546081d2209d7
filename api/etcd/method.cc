#include "api/etcd/method.h"

#include <algorithm>

#include "api/etcd/gateway.h"
#include "api/proto/status.h"

namespace keelson::etcd {
namespace {

void bump(std::atomic<uint64_t>& counter, uint64_t by = 1) {
  counter.fetch_add(by, std::memory_order_relaxed);
}

// Remembers how a stream ended.
class CountedStream final : public net::GrpcStream {
 public:
  explicit CountedStream(Stream inner) : inner_(std::move(inner)) {}

  void on_message(std::string_view message) override { inner_->on_message(message); }
  void on_half_close() override { inner_->on_half_close(); }
  net::GrpcPull pull(net::GrpcWriter& out) override {
    net::GrpcPull next = inner_->pull(out);
    if (const auto* status = std::get_if<net::GrpcStatus>(&next)) code_ = status->code;
    return next;
  }
  [[nodiscard]] net::GrpcCode code() const { return code_; }

 private:
  Stream inner_;
  net::GrpcCode code_ = net::GrpcCode::cancelled;
};

}  // namespace

net::GrpcStatus grpc_status(const Error& error) {
  proto::Status status = proto::to_status(error);
  return {static_cast<net::GrpcCode>(status.code), std::move(status.message)};
}

std::string_view code_name(net::GrpcCode code) {
  constexpr std::array<std::string_view, CallCounters::codes> names = {
      "OK",       "Canceled",       "Unknown",          "InvalidArgument",   "DeadlineExceeded",
      "NotFound", "AlreadyExists",  "PermissionDenied", "ResourceExhausted", "FailedPrecondition",
      "Aborted",  "OutOfRange",     "Unimplemented",    "Internal",          "Unavailable",
      "DataLoss", "Unauthenticated"};
  return names.at(static_cast<size_t>(code));
}

net::GrpcStatus unreadable(const Message& request) {
  return {net::GrpcCode::internal, "the request is not a valid " + request.GetTypeName()};
}

Call::Call(Core& core, const Method& method, net::ExchangePtr exchange, Encoding encoding)
    : core_(&core), method_(&method), exchange_(std::move(exchange)), encoding_(encoding) {
  bump(method.counters.started);
  if (core.options.time_calls) started_ = net::Clock::now();
}

Call::~Call() {
  if (!exchange_) return;
  fail({exchange_->closed() ? Code::cancelled : Code::overloaded, "the call was dropped"});
}

void Call::start(Core& core, const Method& method, net::ExchangePtr exchange, Encoding encoding,
                 std::string_view request) {
  Call call(core, method, std::move(exchange), encoding);
  call.request_bytes_ = request.size();
  if (method.access != Access::anyone) {
    Result<auth::Caller> caller = core.policy.identify(call.exchange_->request());
    if (!caller) return call.fail(caller.error());
    if (method.access == Access::admin && !core.policy.may_administer(*caller)) {
      return call.fail(denied().value());
    }
    call.caller_ = std::move(*caller);
  }
  method.run(std::move(call), request);
}

void Call::count(net::GrpcCode code) const {
  CallCounters& counters = method_->counters;
  bump(counters.handled.at(static_cast<size_t>(code)));
  if (!core_->options.time_calls) return;
  const std::chrono::duration<double> took = net::Clock::now() - started_;
  const auto& bounds = CallCounters::bucket_seconds;
  bump(counters.timed.at(std::ranges::lower_bound(bounds, took.count()) - bounds.begin()));
  bump(counters.microseconds, std::chrono::duration_cast<std::chrono::microseconds>(took).count());
}

void Call::fail(const Error& error) { end(grpc_status(error)); }

void Call::end(const net::GrpcStatus& status) {
  count(status.code);
  net::ExchangePtr exchange = std::move(exchange_);
  if (encoding_ == Encoding::grpc) return net::GrpcCall(std::move(exchange)).fail(status);
  exchange->respond(gateway_error(exchange->request(), status));
}

void Call::send(const Message& message) {
  count(net::GrpcCode::ok);
  net::ExchangePtr exchange = std::move(exchange_);
  if (encoding_ == Encoding::grpc) return net::GrpcCall(std::move(exchange)).reply_proto(message);
  exchange->respond(gateway_reply(exchange->request(), message));
}

Stream open_stream(const Method& method, const net::ExchangePtr& exchange) {
  bump(method.counters.started);
  const auto stream = std::make_shared<CountedStream>(method.open(exchange));
  exchange->on_close(
      [stream, &method] { bump(method.counters.handled.at(static_cast<size_t>(stream->code()))); });
  return stream;
}

Method& Methods::add(std::string_view path, std::string route, const Message& request) {
  Method& method = methods_.emplace_back();
  method.service = path.substr(0, path.find('/'));
  method.name = path.substr(path.find('/') + 1);
  method.route = std::move(route);
  method.request = &request;
  return method;
}

}  // namespace keelson::etcd
