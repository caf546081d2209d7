// api/remote/cluster.h (internal): sends each call to a member that works, and decides what may be
// sent twice.
#pragma once
#include <atomic>
#include <functional>
#include <future>
#include <list>
#include <memory>
#include <string>
#include <vector>

#include "api/net/grpc_client.h"
#include "api/proto/convert.h"
#include "api/remote/remote_kv.h"

namespace keelson::remote {

enum class Repeat : bool { never, harmless };

// Callable from any thread. Calls still under way when it is destroyed get no answer.
class Cluster {
 public:
  [[nodiscard]] static Result<std::unique_ptr<Cluster>> create(const Options& options);
  explicit Cluster(net::Duration request_timeout) : request_timeout_(request_timeout) {}
  ~Cluster();

  // Calls `done` on the loop.
  template <typename Reply>
  void call(std::string_view path, const google::protobuf::MessageLite& request, Repeat repeat,
            Done<Reply> done) {
    send(path, request.SerializeAsString(), repeat,
         [done = std::move(done)](Result<std::string> bytes) mutable {
           if (!bytes) return done(fail(std::move(bytes.error())));
           Reply reply;
           if (!proto::parse(*bytes, reply)) return done(fail(unreadable_reply()));
           done(std::move(reply));
         });
  }

  // The same, for a thread other than the loop.
  template <typename Reply>
  [[nodiscard]] Result<Reply> wait_for(std::string_view path,
                                       const google::protobuf::MessageLite& request,
                                       Repeat repeat) {
    std::promise<Result<Reply>> promise;
    auto reply = promise.get_future();
    call<Reply>(path, request, repeat, [promise = std::move(promise)](Result<Reply> got) mutable {
      promise.set_value(std::move(got));
    });
    return reply.get();
  }

  struct Stream {
    std::unique_ptr<net::GrpcClientStream> call;
    size_t member = 0;
  };
  [[nodiscard]] Stream open(std::string_view path, std::function<void()> on_ready);
  // Moves on to the next member, unless that has been done already.
  void leave(size_t member);

  [[nodiscard]] net::Loop& loop() { return loop_; }

 private:
  struct Request;
  void send(std::string_view path, std::string message, Repeat repeat, Done<std::string> done);
  void attempt(std::unique_ptr<Request> request);
  void on_reply(std::unique_ptr<Request> request, size_t member, net::GrpcReply reply);
  [[nodiscard]] static Error unreadable_reply();

  const net::Duration request_timeout_;
  net::Loop loop_;
  std::vector<std::unique_ptr<net::GrpcChannel>> members_;
  std::atomic<size_t> current_ = 0;
  // These belong to the loop.
  std::list<net::Timer> retries_;
  bool closing_ = false;
};

// Whether a call ended because of the member or the way to it, and not because of what was asked.
[[nodiscard]] bool is_outage(const net::GrpcStatus& status);

}  // namespace keelson::remote
