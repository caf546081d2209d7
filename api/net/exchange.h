// api/net/exchange.h: one request and its reply, as a server's handler sees them.
//
// A handler is called on the loop as soon as a request's head has arrived, so it can refuse before
// any body is held. It keeps the exchange for as long as it likes and replies from any thread:
//
//   [&](const ExchangePtr& exchange) {
//     read_body(exchange, 1 << 20, [&, exchange](Result<std::string> body) {
//       if (!body) return exchange->respond(text_response(413, body.error().message));
//       store.commit(parse(*body), [exchange](auto done) { exchange->respond(encode(done)); });
//     });
//   }
#pragma once

#include <absl/functional/any_invocable.h>

#include <any>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "api/net/loop.h"
#include "api/net/message.h"
#include "store/result.h"

namespace keelson::net {

// What a source says after being asked for bytes.
enum class Pull : std::uint8_t {
  more,    // Ask again when the peer has taken these.
  idle,    // Ask again after `wake`.
  done,    // The reply is complete.
  failed,  // Break the reply off, so that the peer cannot take it for a whole one.
};

// A good amount for one `pull` to produce. More is allowed.
inline constexpr std::size_t pull_bytes = std::size_t{64} * 1024;

// Produces a streamed reply, no faster than the peer reads it. Called on the loop only. The
// exchange lets go of its source when it closes, so a source may hold its exchange.
class BodySource {
 public:
  virtual ~BodySource() = default;
  // Appends what is ready to `out`. Whatever it returns, those bytes are sent at once.
  virtual Pull pull(std::string& out) = 0;
  // Called instead of `pull` when the server is stopping. To end in good order, append any last
  // words and return `done`.
  virtual Pull stop(std::string& /*out*/) { return Pull::failed; }
  // Asked for after `done`. Sent over HTTP/2 only.
  virtual Headers trailers() { return {}; }
};

// Takes a request body as it arrives. Called on the loop only, and let go when the exchange closes.
class BodySink {
 public:
  virtual ~BodySink() = default;
  virtual void on_data(std::string_view bytes) = 0;
  // The body is complete. Not called if the peer leaves first.
  virtual void on_end() = 0;
  // How much of the body it is holding, which counts against ServerLimits::max_buffered_bytes.
  [[nodiscard]] virtual std::size_t held_bytes() const { return 0; }
};

// Callable from any thread, and safe to keep after its server and loop are gone. Once the exchange
// has closed, every call does nothing. Only the first `respond` counts.
class Exchange {
 public:
  virtual ~Exchange() = default;

  [[nodiscard]] virtual const Request& request() const = 0;

  // For a handler to tell the next one what it found out, such as who the caller is. Not guarded:
  // set it before passing the exchange on.
  [[nodiscard]] virtual std::any& context() = 0;

  virtual void respond(Response response) = 0;
  // Sends the head (and `head.body`, if any) now, then whatever `source` yields.
  virtual void respond(Response head, std::shared_ptr<BodySource> source) = 0;
  // Has the source pulled again. Cheap, never pulls inline, and calls that come together merge.
  virtual void wake() = 0;
  // Breaks the exchange off, however far it has come.
  virtual void abort() = 0;

  // Delivers the request body to `sink`; the reply may be under way meanwhile. A body that nobody
  // asks for is dropped. Called on the loop, it may deliver before it returns.
  virtual void receive(std::shared_ptr<BodySink> sink) = 0;
  // While paused, the sink gets nothing and the peer is made to wait.
  virtual void pause_receiving(bool paused) = 0;

  // Runs `task` on the loop once the exchange is over for any reason: the reply was sent, the peer
  // left, or the server stopped. Never inline. May be called more than once.
  virtual void on_close(Task task) = 0;
  [[nodiscard]] virtual bool closed() const = 0;

  // Runs `task` on the loop, unless the exchange has closed by then.
  virtual void post(Task task) = 0;
  // The same after a delay.
  virtual void after(Duration delay, Task task) = 0;
};

using ExchangePtr = std::shared_ptr<Exchange>;
// Must not block. An exception that escapes it gives the client a 500.
using Handler = std::function<void(const ExchangePtr&)>;

// Calls `done` on the loop with the whole body, or with an error as soon as the body is known to
// exceed `max_bytes`; there is no other error. If the peer leaves first, `done` is dropped.
void read_body(const ExchangePtr& exchange, std::size_t max_bytes,
               absl::AnyInvocable<void(Result<std::string>)> done);

}  // namespace keelson::net
