// tools/drill/check/callers.h (internal): the clients that write and read. Each is for one thread
// at a time.
#pragma once
#include <random>

#include "tools/drill/check/stage.h"

namespace keelson::drill {

// Draws a client's choices from the round's seed.
class Dice {
 public:
  Dice(uint64_t seed, const std::string& client);
  [[nodiscard]] int below(int bound) { return static_cast<int>(engine_() % bound); }

 private:
  std::mt19937_64 engine_;
};

class LoadWriter {
 public:
  LoadWriter(LoadStage& stage, int number);

  // Tries the write that is in doubt again, or else a new one.
  [[nodiscard]] Result<> step();
  [[nodiscard]] bool is_in_doubt() const { return open_.has_value(); }
  // After the store has gone back to `state`.
  void start_over(const KeyState& state);

 private:
  [[nodiscard]] LoadWrite draw();
  [[nodiscard]] Txn txn_of(const LoadWrite& write) const;
  [[nodiscard]] Result<> settle(const Outcome& outcome);
  void accept(Revision revision, std::optional<LoadWrite::Answer> answer);

  LoadStage& stage_;
  const std::string receipt_;
  Dice dice_;
  std::optional<LoadWrite> open_;
  std::optional<LoadWrite> last_;
  Revision receipt_revision_;
  std::map<std::string, Revision> last_seen_;  // So that some swaps succeed.
};

class LoadReader {
 public:
  LoadReader(LoadStage& stage, int number);
  [[nodiscard]] Result<> step();

 private:
  [[nodiscard]] Result<> read_two_keys();
  [[nodiscard]] Result<> read_the_past();

  LoadStage& stage_;
  const std::string name_;
  Dice dice_;
  Revision listed_at_;
};

}  // namespace keelson::drill
