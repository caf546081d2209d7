// controllers/service/link.h: one proxied connection, from finding a replica to its end.
//
// Nothing is read from the client until a replica has accepted, so trying another repeats nothing.
// The end of one direction is passed on as a half-close, and a failure as a reset.
#pragma once
#include <list>
#include <memory>

#include "controllers/service/flow.h"
#include "controllers/service/poller.h"
#include "controllers/service/pool.h"

namespace keelson::service {

// For the thread of its poller.
class Link final : private Poller::Handler {
 public:
  // The links of one thread. Each removes itself when it ends.
  struct Group {
    FlowBuffers buffers;
    std::list<Link> links;
  };

  // Resets the client if the pool is full.
  static void open(Poller& poller, Group& group, Descriptor client, std::shared_ptr<Pool> pool);

  Link(Poller& poller, Group& group, Descriptor client, std::shared_ptr<Pool> pool,
       Poller::Instant deadline);
  // Resets both peers, unless both directions have ended.
  ~Link() override;

 private:
  void on_ready(int socket, uint32_t events) override;
  void on_alarm() override;

  void connect();
  [[nodiscard]] bool dial(const Address& address);
  void give_up_attempt();
  void pump();
  void close() { group_.links.erase(place_); }

  Group& group_;
  std::list<Link>::iterator place_;
  const std::shared_ptr<Pool> pool_;
  const Poller::Instant deadline_;  // For finding a replica.
  std::optional<Pool::Choice> choice_;
  size_t failures_ = 0;  // Since the last pause.
  bool is_connected_ = false;
  bool has_ended_ = false;
  bool client_was_told_ = false;  // That the other direction has ended.
  bool replica_was_told_ = false;
  Side client_;
  Side replica_;
  Flow requests_;
  Flow replies_;
};

}  // namespace keelson::service
