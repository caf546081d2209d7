// controllers/hub/follower.h: the stream of one site's mailbox.
//
// It keeps only which bundle the site has and which it should have. So a slow site holds no queue,
// and skips the states that it was too slow for.
#pragma once
#include <deque>
#include <memory>
#include <mutex>
#include <string>

#include "api/net/exchange.h"
#include "controllers/placement/bundle.h"

namespace keelson::hub {

// Callable from any thread.
class Follower final : public net::BodySource, public std::enable_shared_from_this<Follower> {
 public:
  Follower(net::ExchangePtr exchange, std::string hub_id,
           const placement::Subscription& subscription);

  // The first call begins the reply. A bundle that is too large is not sent.
  void offer(const placement::BundlePtr& bundle, std::chrono::seconds silence);
  [[nodiscard]] net::Exchange& exchange() const { return *exchange_; }

  net::Pull pull(std::string& out) override;

 private:
  struct Line {
    placement::ItemPtr item;
    bool drops = false;
  };

  void beat_later(std::chrono::seconds silence);
  // True once the line is complete.
  [[nodiscard]] bool write_part(const Line& line, std::string& out);

  const net::ExchangePtr exchange_;
  const std::string hub_id_;

  std::mutex mutex_;  // Guards the next three members.
  placement::BundlePtr wanted_;
  std::chrono::seconds silence_{};
  bool beat_due_ = false;

  // On the loop only.
  placement::BundlePtr sent_;  // Once `lines_` is empty.
  std::deque<Line> lines_;
  size_t line_bytes_sent_ = 0;  // Of the first. A heartbeat waits for the rest.
  bool owes_end_ = false;
  uint64_t beats_ = 0;
};

}  // namespace keelson::hub
