// Two ops share a sweep if each line of one needs only the matching line of the other, and nothing
// has to run between them. Only the dependences count, not the order of the statements.
#include "transforms/Plan.h"

#include "support/Analysis.h"

#include <queue>

namespace sar {

Roles Member::resultRoles() const {
  Roles result = roles;
  if (isa<ReduceOp>(op))
    result.erase(result.begin() + lineAxis(op));
  return result;
}

namespace {

// A lone line longer than this is cut up among threads, which must not be prevented.
constexpr double LongLine = 1 << 14;

struct Edge {
  unsigned from, to;
  enum Kind {
    Reads,      // an array op reads the result of another
    Overwrites, // `to` overwrites a tensor that `from` reads
    Follows     // any other reason that `to` runs later
  } kind;
};

// For each read of `tensor` by `reader`, which of its indices walks each axis.
SmallVector<SmallVector<int>> readsOf(Operation *reader, Value tensor) {
  if (isLineOp(reader))
    return {llvm::to_vector(llvm::seq<int>(cast<ShapedType>(tensor.getType()).getRank()))};
  return llvm::map_to_vector(loadsIn(reader, tensor),
                             [&](LoadOp load) { return walkedBy(reader, load); });
}

// What later ops may count on having run: output, and checks that guard their loads.
bool isBarrier(Operation *op) {
  if (isArrayOp(op))
    return op->use_empty();
  return !isMemoryEffectFree(op);
}

// An elementwise map before an FFT of rows could also end the sweep before. It is left for the
// rows: arithmetic hides the wait for contiguous reads, but only gets in the way of strided writes.
bool leadsIntoRows(Operation *op) {
  auto fft = isa<MapOp>(op) && op->hasOneUse() ? dyn_cast<FftOp>(*op->user_begin()) : FftOp();
  return fft && int64_t(fft.getAxis()) == fft.getType().getRank() - 1 &&
         llvm::count_if(loadsIn(op),
                        [&](LoadOp load) {
                          return cast<ShapedType>(load.getSource().getType()).getRank() ==
                                     fft.getType().getRank() &&
                                 estimateCount(shapeOf(load.getSource())) * 2 >
                                     estimateCount(domainOf(op));
                        }) == 1 &&
         llvm::any_of(loadsIn(op), [&](LoadOp load) { return isPointwise(op, load); });
}

class Planner {
public:
  explicit Planner(Block &block) : block(block) {
    for (Operation &op : block.without_terminator()) {
      numberOf[&op] = nodes.size();
      groups.push_back({{unsigned(nodes.size())}});
      nodes.push_back({{&op}, unsigned(nodes.size())});
    }
    findEdges();
  }

  SmallVector<Group> run() {
    // Line ops come first, since they have no choice of axis. The input of a reduction is often far
    // larger than anything in memory, so it stays with the reduction whatever else happens.
    for (Node &node : nodes)
      if (isLineOp(node.op))
        start(node, lineAxis(node.op));
    for (Node &node : nodes)
      if (isa<ReduceOp>(node.op))
        for (const Edge &edge : node.inputs)
          if (edge.kind == Edge::Reads && nodes[edge.from].op->hasOneUse())
            join(edge);
    for (Node &node : nodes)
      if (isArrayOp(node.op) && !leadsIntoRows(node.op))
        joinProducers(node);
    for (Node &node : nodes)
      if (isArrayOp(node.op) && !isPlaced(node)) {
        joinProducers(node);
        if (!isPlaced(node))
          start(node, axisChoices(node).front());
        joinProducers(node);
      }
    return schedule();
  }

private:
  struct Node : Member {
    unsigned group;
    SmallVector<Edge> inputs, outputs;
  };
  struct Draft {
    SmallVector<unsigned> nodes;
    Shape lines;
    bool isSweep = false;
  };

  void connect(Operation *from, Operation *to, Edge::Kind kind) {
    if (from == to || !numberOf.contains(from) || !numberOf.contains(to))
      return;
    Edge edge{numberOf[from], numberOf[to], kind};
    SmallVector<Edge> &inputs = nodes[edge.to].inputs;
    if (llvm::any_of(inputs, [&](Edge &old) { return old.from == edge.from && old.kind == kind; }))
      return;
    inputs.push_back(edge);
    nodes[edge.from].outputs.push_back(edge);
  }

  void findEdges() {
    Operation *barrier = nullptr;
    SmallVector<Operation *> unchecked;
    for (Operation &op : block.without_terminator()) {
      op.walk([&](Operation *inner) {
        for (OpOperand &use : inner->getOpOperands())
          findEdgesOf(use, &op);
      });
      connect(barrier, &op, Edge::Follows);
      if (isa<CallbackOp>(op) || (op.getNumRegions() && !isArrayOp(&op) && isBarrier(&op)))
        for (Operation *failing : std::exchange(unchecked, {}))
          connect(failing, &op, Edge::Follows);
      if (isBarrier(&op))
        barrier = &op;
      else if (canFail(&op))
        unchecked.push_back(&op);
    }
  }

  void findEdgesOf(OpOperand &use, Operation *user) {
    Operation *producer = use.get().getDefiningOp();
    bool inLines = producer && isArrayOp(producer) && !isa<ScatterOp>(producer) &&
                   isArrayOp(user) && (isa<LoadOp>(use.getOwner()) || isLineOp(use.getOwner()));
    connect(producer, user, inLines ? Edge::Reads : Edge::Follows);
    if (overwrites(use))
      for (Operation *other : use.get().getUsers())
        if (Operation *reader = block.findAncestorOpInBlock(*other);
            reader && reader->isBeforeInBlock(user))
          connect(reader, user, Edge::Overwrites);
  }

  bool isPlaced(const Node &node) const { return groups[node.group].isSweep; }

  // Where an op's lines could lie, best first. None at all makes it one value for each line.
  SmallVector<std::optional<unsigned>> axisChoices(const Node &node) const {
    SmallVector<std::optional<unsigned>> choices;
    Shape domain = domainOf(node.op);
    for (unsigned axis : llvm::reverse(llvm::seq<unsigned>(domain.size())))
      if (domain[axis] != 1)
        choices.push_back(axis);
    choices.push_back(std::nullopt);
    // Writes that may collide must keep their order.
    if (auto scatter = dyn_cast<ScatterOp>(node.op); scatter && !scatter.getUnique())
      choices.truncate(1);
    return choices;
  }

  void start(Node &node, std::optional<unsigned> along) {
    Draft &group = groups[node.group];
    group.isSweep = true;
    group.lines.clear();
    node.roles.clear();
    for (auto [axis, extent] : llvm::enumerate(domainOf(node.op))) {
      node.roles.push_back(axis == along ? Along : extent == 1 ? Unit : int(group.lines.size()));
      if (node.roles.back() >= 0)
        group.lines.push_back(extent);
    }
  }

  // Joins the sweeps that feed `node`, and then takes in the maps that are in no sweep yet.
  void joinProducers(Node &node) {
    for (const Edge &edge : node.inputs)
      if (edge.kind == Edge::Reads && isPlaced(nodes[edge.from]))
        join(edge);
    for (const Edge &edge : node.inputs)
      if (edge.kind == Edge::Reads && isPlaced(node) && !isPlaced(nodes[edge.from]) && join(edge))
        joinProducers(nodes[edge.from]);
  }

  // At most one end of `edge` is not in a sweep yet, and takes whichever axis lets it in.
  bool join(const Edge &edge) {
    Node &free = isPlaced(nodes[edge.from]) ? nodes[edge.to] : nodes[edge.from];
    if (isPlaced(free))
      return merge(edge);
    for (std::optional<unsigned> along : axisChoices(free)) {
      // A table with a value for each line is set-up, whichever of its readers comes first.
      if (!along && &free == &nodes[edge.from] && !isLineOp(nodes[edge.to].op))
        break;
      start(free, along);
      if (!strandsAnInput(free) && merge(edge))
        return true;
    }
    return groups[free.group].isSweep = false;
  }

  // Whether `node`, on its present axis, would leave a raster that is in no sweep yet unable to
  // follow it, and so to be stored.
  bool strandsAnInput(const Node &node) const {
    return llvm::any_of(node.inputs, [&](const Edge &edge) {
      Operation *input = nodes[edge.from].op;
      if (edge.kind != Edge::Reads || isPlaced(nodes[edge.from]) ||
          2 * estimateCount(domainOf(input)) < estimateCount(domainOf(node.op)))
        return false;
      return llvm::any_of(readsOf(node.op, input->getResult(0)), [&](ArrayRef<int> walkers) {
        return llvm::count(walkers, -1) == 1 && llvm::any_of(walkers, [&](int walker) {
                 return walker >= 0 && node.roles[walker] == Along;
               });
      });
    });
  }

  // Which line index of the reader stands for each of the producer's, if it reads in step.
  std::optional<Roles> matchLines(const Edge &edge) const {
    const Node &producer = nodes[edge.from], &reader = nodes[edge.to];
    size_t count = groups[producer.group].lines.size();
    if (count != groups[reader.group].lines.size())
      return std::nullopt;
    std::optional<Roles> match;
    for (ArrayRef<int> walkers : readsOf(reader.op, producer.op->getResult(0))) {
      Roles found(count, Along);
      for (auto [role, walker] : llvm::zip(producer.resultRoles(), walkers)) {
        if (role < 0)
          continue;
        if (walker < 0 || reader.roles[walker] < 0 ||
            llvm::is_contained(found, reader.roles[walker]))
          return std::nullopt;
        found[role] = reader.roles[walker];
      }
      if (match && match != found)
        return std::nullopt;
      match = found;
    }
    return count || !serialises(producer.op, reader.op) ? match : std::nullopt;
  }

  // Whether one sweep for both would leave a single long line to a single thread.
  static bool serialises(Operation *producer, Operation *reader) {
    if (estimateCount(domainOf(producer)) < LongLine && estimateCount(domainOf(reader)) < LongLine)
      return false;
    if (isa<ReduceOp>(producer))
      return true;
    return isa<MapOp>(producer) &&
           !llvm::all_of(loadsIn(reader, producer->getResult(0)),
                         [&](LoadOp load) { return isPointwise(reader, load); });
  }

  // Whether every line reads, of the scatter's destination, only what no other line writes.
  bool overwritesOwnLine(const Edge &edge, ArrayRef<int> match) const {
    const Node &reader = nodes[edge.from], &writer = nodes[edge.to];
    auto scatter = dyn_cast<ScatterOp>(writer.op);
    if (!scatter || isLineOp(reader.op))
      return false;
    return llvm::all_of(loadsIn(reader.op, scatter.getDest()), [&](LoadOp load) {
      return llvm::all_of(llvm::enumerate(match), [&](auto line) {
        Value read =
            indicesOf(reader.op)[llvm::find(reader.roles, line.index()) - reader.roles.begin()];
        Value written =
            indicesOf(scatter)[llvm::find(writer.roles, line.value()) - writer.roles.begin()];
        return llvm::is_contained(llvm::zip(load.getIndices(), placeOf(scatter)),
                                  std::tuple(read, written));
      });
    });
  }

  // Whether all that leads from group `from` to group `to` stays within a line.
  bool staysInLine(unsigned from, unsigned to, const Roles &match) const {
    SmallVector<unsigned> pending;
    DenseSet<unsigned> reached{from};
    for (unsigned number : groups[from].nodes)
      for (const Edge &edge : nodes[number].outputs) {
        unsigned target = nodes[edge.to].group;
        if (target != to) {
          if (reached.insert(target).second)
            pending.push_back(target);
        } else if (edge.kind == Edge::Follows ||
                   !(edge.kind == Edge::Reads ? matchLines(edge) == match
                                              : overwritesOwnLine(edge, match))) {
          return false;
        }
      }
    while (!pending.empty())
      for (unsigned number : groups[pending.pop_back_val()].nodes)
        for (const Edge &edge : nodes[number].outputs)
          if (reached.insert(nodes[edge.to].group).second)
            pending.push_back(nodes[edge.to].group);
    return !reached.contains(to);
  }

  bool merge(const Edge &edge) {
    unsigned from = nodes[edge.from].group, to = nodes[edge.to].group;
    if (from == to)
      return true;
    if (auto scatter = dyn_cast<ScatterOp>(nodes[edge.to].op); scatter && !scatter.getUnique())
      return false;
    std::optional<Roles> match = matchLines(edge);
    // The groups form no cycle, so nothing leads the other way.
    if (!match || !staysInLine(from, to, *match))
      return false;
    for (unsigned number : groups[to].nodes) {
      nodes[number].group = from;
      for (int &role : nodes[number].roles)
        if (role >= 0)
          role = llvm::find(*match, role) - match->begin();
    }
    groups[from].nodes.append(std::exchange(groups[to].nodes, {}));
    return true;
  }

  // As near to the order of the source as the groups allow.
  SmallVector<Group> schedule() {
    SmallVector<unsigned> waitsFor(groups.size());
    for (Node &node : nodes)
      for (const Edge &edge : node.inputs)
        waitsFor[node.group] += nodes[edge.from].group != node.group;
    std::priority_queue<unsigned, SmallVector<unsigned>, std::greater<>> readyLastNodes;
    for (auto [number, group] : llvm::enumerate(groups)) {
      llvm::sort(group.nodes);
      if (!group.nodes.empty() && !waitsFor[number])
        readyLastNodes.push(group.nodes.back());
    }
    SmallVector<Group> order;
    while (!readyLastNodes.empty()) {
      unsigned current = nodes[readyLastNodes.top()].group;
      readyLastNodes.pop();
      order.push_back({{}, groups[current].lines, groups[current].isSweep});
      for (unsigned number : groups[current].nodes) {
        order.back().members.push_back(nodes[number]);
        for (const Edge &edge : nodes[number].outputs)
          if (unsigned next = nodes[edge.to].group; next != current && !--waitsFor[next])
            readyLastNodes.push(groups[next].nodes.back());
      }
    }
    return order;
  }

  Block &block;
  SmallVector<Node, 0> nodes;
  SmallVector<Draft, 0> groups;
  DenseMap<Operation *, unsigned> numberOf;
};

} // namespace

SmallVector<Group> plan(Block &block) { return Planner(block).run(); }

} // namespace sar
