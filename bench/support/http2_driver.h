// bench/support/http2_driver.h: the least of an HTTP/2 client, for a load that shares its cores
// with the server. It costs half of what an nghttp2 session does, and trusts its server to be
// well-behaved.
#pragma once
#include <absl/container/flat_hash_map.h>

#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <string>
#include <string_view>

#include "api/net/endpoint.h"
#include "bench/support/load.h"

struct nghttp2_hd_deflater;
struct nghttp2_hd_inflater;

namespace keelson::bench {

struct Slot {
  Turn turn;
  LoadRequest request;
  LoadReply reply;
  net::Clock::time_point began;
};

// Bytes go in and out; there is no socket. It throws on anything unexpected.
class Http2Driver {
 public:
  Http2Driver(const net::Endpoint& endpoint, std::function<void(Slot&)> on_reply);

  // The slot must stay in place until its reply has come.
  void send(Slot& slot);
  void receive(std::string_view bytes);
  // Appends what the server's windows allow.
  void produce(std::string& out);
  [[nodiscard]] bool greeted() const { return greeted_; }

 private:
  struct Frame;
  struct Stream {
    Slot* slot = nullptr;
    std::string_view unsent;
    std::int64_t window_change = 0;  // Since the stream began.
  };

  void open_stream(Slot& slot, std::string& out);
  const std::string& encode_head(const LoadRequest& request);
  [[nodiscard]] bool write_body(std::uint32_t id, Stream& stream, std::string& out);
  std::string_view take_frames(std::string_view rest);
  void take(const Frame& frame);
  void take_settings(std::string_view payload);
  void take_headers(const Frame& frame, LoadReply& reply);

  std::string scheme_;
  std::string authority_;
  std::function<void(Slot&)> on_reply_;
  std::shared_ptr<nghttp2_hd_deflater> deflater_;
  std::shared_ptr<nghttp2_hd_inflater> inflater_;
  LoadRequest last_head_;
  std::string last_block_;
  bool block_is_settled_ = false;

  std::string input_;
  std::string control_;  // Frames that owe nothing to a window.
  std::deque<Slot*> unopened_;
  std::deque<std::uint32_t> sending_;
  absl::flat_hash_map<std::uint32_t, Stream> streams_;
  std::uint32_t next_id_ = 1;
  std::size_t max_streams_ = SIZE_MAX;
  std::int64_t stream_window_ = 65535;
  std::int64_t connection_window_ = 65535;
  std::uint32_t unreturned_bytes_ = 0;
  bool greeted_ = false;
};

}  // namespace keelson::bench
