// api/remote/cluster.h (internal): sends each call to a member that works, and decides what may be
// sent twice.
#pragma once
#include <atomic>
#include <functional>
#include <future>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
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
  explicit Cluster(Options options) : options_(std::move(options)) {}
  ~Cluster();

  // Calls `done` on the loop.
  template <typename Reply>
  void call(std::string_view path, const google::protobuf::MessageLite& request, Repeat repeat,
            Done<Reply> done) {
    send(path, request.SerializeAsString(), repeat,
         [this, seen = highest_.load(), done = std::move(done)](Result<std::string> bytes) mutable {
           if (!bytes) return done(fail(std::move(bytes.error())));
           Reply reply;
           if (!proto::parse(*bytes, reply)) return done(fail(unreadable_reply()));
           // Only these two are sure to be answered by a member that is up to date.
           if (std::is_same_v<Reply, proto::pb::RangeResponse> ||
               std::is_same_v<Reply, proto::pb::TxnResponse>) {
             const Result<> in_order = note_revision({reply.header().revision()}, seen);
             if (!in_order) return done(fail(in_order.error()));
           }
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
  // Moves on to the next member that answers, unless that has been done already.
  void leave(size_t member);

  [[nodiscard]] const Options& options() const { return options_; }
  [[nodiscard]] net::Loop& loop() { return loop_; }

 private:
  struct Request;
  struct Member {
    std::shared_ptr<net::GrpcChannel> channel;
    bool is_used = false;  // By more than probes, since the channel was made.
    bool is_silent = false;
    net::Clock::time_point heard;
    net::Timer next_probe;
  };

  [[nodiscard]] Result<> connect(size_t member);
  [[nodiscard]] std::pair<size_t, std::shared_ptr<net::GrpcChannel>> use_current();
  void probe(size_t member);
  void on_probe(size_t member, net::Clock::time_point sent, const net::GrpcStatus& status);
  [[nodiscard]] Result<> note_revision(Revision revision, Revision seen_before);
  void send(std::string_view path, std::string message, Repeat repeat, Done<std::string> done);
  void attempt(std::unique_ptr<Request> request);
  void on_reply(std::unique_ptr<Request> request, size_t member, net::GrpcReply reply);
  [[nodiscard]] static Error unreadable_reply();

  const Options options_;
  net::Loop loop_;
  std::mutex mutex_;  // Guards the next two.
  std::vector<Member> members_;
  size_t current_ = 0;
  std::atomic<Revision> highest_;
  std::atomic<bool> has_gone_back_ = false;
  // These belong to the loop.
  std::list<net::Timer> retries_;
  bool closing_ = false;
};

// Whether a call ended because of the member or the way to it, and not because of what was asked.
[[nodiscard]] bool is_outage(const net::GrpcStatus& status);

}  // namespace keelson::remote
