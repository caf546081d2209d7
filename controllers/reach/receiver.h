// controllers/reach/receiver.h: keeps a node's line to one server open, and takes the calls on it.
#pragma once
#include <memory>
#include <stop_token>
#include <thread>

#include "api/net/worker_pool.h"
#include "controllers/reach/answerer.h"

namespace keelson::reach {

// Destroying it breaks off the calls, and waits for them. The answerer must outlive it.
class Receiver {
 public:
  // `server` has the node's credential, and reaches a single instance.
  Receiver(std::unique_ptr<net::HttpClient> server, const Answerer& answerer);

 private:
  void keep_line(const std::stop_token& stop);
  // False if the line could not be opened.
  bool listen(const std::stop_token& stop);
  void take_call(const std::string& id, const std::stop_token& stop) const;

  const std::unique_ptr<net::HttpClient> server_;
  const Answerer& answerer_;
  net::WorkerPool calls_;
  std::jthread listener_;  // Last: its stop ends the calls too.
};

}  // namespace keelson::reach
