// api/etcd/method.h: one RPC, written once for gRPC and the JSON gateway.
#pragma once
#include <array>
#include <deque>

#include "api/etcd/core.h"
#include "api/net/grpc_server.h"

namespace keelson::etcd {

using google::protobuf::Message;

enum class Access {
  anyone,
  user,  // Whoever the policy can identify. The method asks it about keys and leases.
  admin,
};

enum class Encoding { grpc, json };

struct CallCounters {
  static constexpr size_t codes = 17;
  static constexpr std::array bucket_seconds = {0.005, 0.01, 0.025, 0.05, 0.1, 0.25,
                                                0.5,   1.0,  2.5,   5.0,  10.0};

  std::atomic<uint64_t> started = 0;
  std::array<std::atomic<uint64_t>, codes> handled{};
  std::array<std::atomic<uint64_t>, bucket_seconds.size() + 1> timed{};
  std::atomic<uint64_t> microseconds = 0;
};

class Call;
using Stream = std::shared_ptr<net::GrpcStream>;

struct Method {
  std::string service;
  std::string name;
  std::string route;  // Under /v3/. Empty if the gateway does not serve it.
  Access access = Access::admin;
  const Message* request = nullptr;
  // A unary method has the first of these; a streaming one has the rest.
  std::function<void(Call, std::string_view request)> run;
  std::function<Stream(const net::ExchangePtr&)> open;
  const Message* reply = nullptr;
  bool takes_stream = false;
  mutable CallCounters counters;
};

[[nodiscard]] net::GrpcStatus grpc_status(const Error& error);
// As Go spells it, such as "InvalidArgument".
[[nodiscard]] std::string_view code_name(net::GrpcCode code);
[[nodiscard]] net::GrpcStatus unreadable(const Message& request);

// A unary call that awaits its answer, from any thread. If it is dropped unanswered, as by a full
// queue, the client is told to try again.
class Call {
 public:
  // Identifies the caller, and runs the method if its access allows.
  static void start(Core& core, const Method& method, net::ExchangePtr exchange, Encoding encoding,
                    std::string_view request);

  Call(Call&&) noexcept = default;
  Call& operator=(Call&&) = delete;
  ~Call();

  [[nodiscard]] Core& core() const { return *core_; }
  [[nodiscard]] const auth::Caller& caller() const { return caller_; }
  [[nodiscard]] const net::ExchangePtr& exchange() const { return exchange_; }
  [[nodiscard]] size_t request_bytes() const { return request_bytes_; }

  // Any one of these ends the call.
  void end(const net::GrpcStatus& status);
  void fail(const Error& error);
  void send(const Message& message);
  template <typename Reply>
  void reply(Reply& message) {
    core_->stamp(*message.mutable_header());
    send(message);
  }
  template <typename Reply>
  void reply(Result<Reply> result) {
    result ? reply(*result) : fail(result.error());
  }

  // Replies with what `work(core, caller)` returns on one of the pool's threads.
  template <typename Work>
  void reply_from(net::WorkerPool& pool, Work work) && {
    std::ignore = pool.submit([call = std::move(*this), work = std::move(work)]() mutable {
      if (!call.exchange_->closed()) call.reply(work(call.core(), call.caller()));
    });
  }

 private:
  Call(Core& core, const Method& method, net::ExchangePtr exchange, Encoding encoding);
  void count(net::GrpcCode code) const;

  Core* core_;
  const Method* method_;
  net::ExchangePtr exchange_;  // Null once answered.
  Encoding encoding_;
  size_t request_bytes_ = 0;
  net::Clock::time_point started_;
  auth::Caller caller_;
};

// Opens a streaming method, with its calls counted. The stream asks the policy itself.
[[nodiscard]] Stream open_stream(const Method& method, const net::ExchangePtr& exchange);

// The table of methods. `path` is SERVICE/METHOD.
class Methods {
 public:
  template <typename Request, typename Run>
  void unary(std::string_view path, std::string route, Access access, Run run) {
    Method& method = add(path, std::move(route), Request::default_instance());
    method.access = access;
    method.run = [run](Call call, std::string_view bytes) {
      Request request;
      if (!proto::parse(bytes, request)) return call.end(unreadable(request));
      run(std::move(call), request);
    };
  }

  // For a method that is a function `(core, caller, request) -> Result<Reply>` and may wait.
  template <typename Request, typename Work>
  void slow(std::string_view path, std::string route, Access access, net::WorkerPool& pool,
            Work work) {
    unary<Request>(path, std::move(route), access, [&pool, work](Call call, Request& request) {
      std::move(call).reply_from(
          pool, [work, request = std::move(request)](Core& core, const auth::Caller& caller) {
            return work(core, caller, request);
          });
    });
  }

  // `S` is made from the core and the exchange, and names its `Request` and `Reply`.
  template <typename S>
  void stream(std::string_view path, std::string route, Core& core) {
    Method& method = add(path, std::move(route), S::Request::default_instance());
    method.reply = &S::Reply::default_instance();
    method.takes_stream = S::takes_stream;
    method.open = [&core](const net::ExchangePtr& exchange) -> Stream {
      const auto stream = std::make_shared<S>(core, exchange);
      exchange->on_close([stream] { stream->close(); });
      return stream;
    };
  }

  [[nodiscard]] const std::deque<Method>& all() const { return methods_; }

 private:
  Method& add(std::string_view path, std::string route, const Message& request);

  std::deque<Method> methods_;
};

void add_kv_methods(Methods& methods);
void add_watch_method(Methods& methods, Core& core);
void add_lease_methods(Methods& methods, Core& core);
void add_maintenance_methods(Methods& methods, Core& core);
void add_snapshot_method(Methods& methods, Core& core);
void add_cluster_methods(Methods& methods);
void add_lock_methods(Methods& methods);
void add_election_methods(Methods& methods, Core& core);
// With a null `auth`, each of them is refused.
void add_auth_methods(Methods& methods, Core& core, auth::Auth* auth);

}  // namespace keelson::etcd
