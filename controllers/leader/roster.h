// controllers/leader/roster.h (internal): what one instance has seen of the others, and since when.
//
// An instance shows that it is alive by writing its record again. Silence is timed on the reader's
// own clock, from when it first read the present revision, so no two clocks are ever compared. The
// roster does no I/O, reads no clock and takes no lock.
#pragma once
#include <chrono>
#include <map>
#include <string>
#include <vector>

#include "controllers/leader/leadership.h"

namespace keelson::leader {

using Instant = std::chrono::microseconds;

struct Record {
  Instance instance;
  std::string place;  // See `Election::join`.
  Revision followed;  // See `Election::acknowledge`.
};

[[nodiscard]] std::string to_text(const Record& record);

struct Sighting {
  Record record;
  Revision created;
  Revision written;
  Instant since{};          // When `written` was first read.
  bool has_pulsed = false;  // It was seen to be written again.
};

class Roster {
 public:
  explicit Roster(Instant timeout) : timeout_(timeout) {}

  // `records` are all that the store held, no later than `now`.
  void note(const std::vector<Entry>& records, Instant now);

  [[nodiscard]] const std::map<std::string, Sighting>& all() const {
    return sightings_;
  }  // By key.
  [[nodiscard]] const Sighting* find(const std::string& key) const;
  // Whether, when last read, it had not been written for a whole timeout.
  [[nodiscard]] bool is_silent(const Sighting& sighting) const {
    return read_at_ - sighting.since >= timeout_;
  }

 private:
  const Instant timeout_;
  Instant read_at_{};
  std::map<std::string, Sighting> sightings_;
};

}  // namespace keelson::leader
