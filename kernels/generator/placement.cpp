#include "kernels/generator/placement.hpp"

#include <map>
#include <set>
#include <utility>

#include "kernels/first_fit.hpp"

namespace flowgpu::kernels::generator {
namespace {

/// From which statement to which each of some values is needed.
class Lifetimes {
public:
    Lifetimes(std::size_t values, const Listing& listing) : spans_(values), listing_(&listing) {}

    /// Statements must come in order.
    void touch(int value, int statement) {
        Span& span = spans_[value];
        span = {span.first == none ? statement : span.first, statement};
    }

    [[nodiscard]] int first(int value) const { return spans_[value].first; }
    [[nodiscard]] int last(int value) const { return spans_[value].last; }

    /// What comes into a loop stays until the loop ends, and what the prologue makes stays for
    /// good.
    void extend() {
        const int count = static_cast<int>(listing_->statements.size());
        std::vector<Span> loop_around(count);
        for (int i = 0, start = 0; i < count; ++i) {
            if (listing_->statements[i].nesting > 0) start = i;
            if (listing_->statements[i].nesting < 0)
                std::fill(&loop_around[start], &loop_around[i], Span{start, i});
        }
        starting_.resize(count);
        ending_.resize(count);
        for (int value = 0; value < std::ssize(spans_); ++value) {
            Span& span = spans_[value];
            if (span.first == none) continue;
            if (span.first < loop_around[span.last].first) span.last = loop_around[span.last].last;
            if (span.first < listing_->prologue) span.last = count - 1;
            starting_[span.first].push_back(value);
            ending_[span.last].push_back(value);
        }
    }

    [[nodiscard]] const std::vector<int>& starting(int statement) const {
        return starting_[statement];
    }
    [[nodiscard]] const std::vector<int>& ending(int statement) const { return ending_[statement]; }

private:
    struct Span {
        int first = none, last = none;
    };

    std::vector<Span> spans_;
    const Listing* listing_;
    std::vector<std::vector<int>> starting_, ending_;
};

class Placer {
public:
    Placer(const Listing& listing, const Buffers& buffers, const Design& design)
        : listing_(&listing),
          buffers_(&buffers),
          design_(design),
          variables_(listing.variables.size(), listing),
          shared_(buffers.all().size(), listing),
          stashed_(listing.variables.size()),
          places_(listing.variables.size()),
          starts_(buffers.all().size()) {
        for (int i = 0; i < count(); ++i) {
            const Statement& statement = listing.statements[i];
            listing.for_each_slot(statement,
                                  [&](int slot) { shared_.touch(buffers.index_of(slot), i); });
            for (const Argument& argument : statement.code.arguments) {
                if (argument.kind == Argument::Kind::variable) variables_.touch(argument.value, i);
            }
            if (statement.target != none) variables_.touch(statement.target, i);
            barriers_.push_back(barriers_.back() + (statement.then_barrier ? 1 : 0));
        }
        variables_.extend();
        shared_.extend();
    }

    /// Wherever registers run out, the variable that is needed longest goes to the stash.
    void choose_stashed(int registers) {
        std::set<std::pair<int, int>> live;  // last statement, and variable
        int used = 0;
        for (int i = 0; i < count(); ++i) {
            for (const int variable : variables_.starting(i)) {
                if (size_of(variable) > 1) live.emplace(variables_.last(variable), variable);
                used += size_of(variable);
            }
            while (used + listing_->statements[i].registers > registers && !live.empty()) {
                const int variable = live.extract(--live.end()).value().second;
                stashed_[variable] = true;
                used -= size_of(variable);
            }
            for (const int variable : variables_.ending(i)) {
                live.erase({i, variable});
                used -= stashed_[variable] ? 0 : size_of(variable);
            }
        }
    }

    Placed finish() {
        FirstFit slots;
        FirstFit stash;
        std::map<char, FirstFit> names;
        const auto pool = [&](int variable) -> FirstFit& {
            return stashed_[variable] ? stash : names[letter_of(variable)];
        };
        int used = 0;
        for (int i = 0; i < count(); ++i) {
            for (const int buffer : shared_.starting(i))
                starts_[buffer] = slots.take(buffers_->all()[buffer].size);
            for (const int variable : variables_.starting(i)) {
                places_[variable] = pool(variable).take(stashed_[variable] ? size_of(variable) : 1);
                used += stashed_[variable] ? 0 : size_of(variable);
            }
            placed_.registers =
                std::max(placed_.registers, used + listing_->statements[i].registers);
            placed_.lines.push_back(line_of(listing_->statements[i]));
            for (const int variable : variables_.ending(i)) {
                pool(variable).release(places_[variable]);
                used -= stashed_[variable] ? 0 : size_of(variable);
            }
            // Lanes are out of step until a barrier, so slots are free only after the next.
            freed_.insert(freed_.end(), shared_.ending(i).begin(), shared_.ending(i).end());
            if (!listing_->statements[i].then_barrier) continue;
            for (const int buffer : std::exchange(freed_, {})) slots.release(starts_[buffer]);
        }
        placed_.slots = slots.peak();
        placed_.stash = stash.peak();
        return std::move(placed_);
    }

private:
    [[nodiscard]] int count() const { return static_cast<int>(listing_->statements.size()); }
    [[nodiscard]] int size_of(int variable) const {
        return design_.registers_of(listing_->variables[variable]);
    }
    [[nodiscard]] bool is_halves(int variable) const {
        return listing_->variables[variable] == Variable::halves;
    }
    /// Variables that outlive a barrier have capitals. The others' names then do not depend on
    /// them.
    [[nodiscard]] char letter_of(int variable) const {
        const bool lasts =
            barriers_[variables_.first(variable)] != barriers_[variables_.last(variable)];
        return (lasts ? "CHB" : "chb")[static_cast<int>(listing_->variables[variable])];
    }
    const std::string& name_of(int variable) {
        return *placed_.names[static_cast<int>(listing_->variables[variable])]
                    .insert(letter_of(variable) + std::to_string(places_[variable]))
                    .first;
    }
    [[nodiscard]] int slot_of(int slot) const {
        return starts_[buffers_->index_of(slot)] + buffers_->offset_of(slot);
    }

    void append(Line& line, Argument argument) {
        const int value = argument.value;
        if (argument.kind == Argument::Kind::variable) {
            if (!stashed_[value]) return static_cast<void>(line.text += name_of(value));
            line.text += is_halves(value) ? "warp.get<Inputs>(@)" : "warp.get<Floats>(@)";
            line.numbers.push_back(places_[value]);
            return;
        }
        if (argument.kind ==
            Argument::Kind::slot) {  // in a loop, all slots of a buffer move together
            line.text += "(@ + @)";
            line.numbers.insert(line.numbers.end(),
                                {starts_[buffers_->index_of(value)], buffers_->offset_of(value)});
            return;
        }
        line.text += '@';
        if (argument.kind == Argument::Kind::number) return line.numbers.push_back(value);
        std::vector<int> table = listing_->tables[value];
        for (int& slot : table) slot = slot_of(slot);
        line.numbers.push_back(placed_.tables.add(table));
    }

    Line line_of(const Statement& statement) {
        Line line{.cost = statement.cost, .nesting = statement.nesting, .trips = statement.trips};
        const bool stashes = statement.target != none && stashed_[statement.target];
        if (statement.target != none)
            line.text = stashes ? "warp.put(@, " : name_of(statement.target) + " = ";
        if (stashes) line.numbers.push_back(places_[statement.target]);
        auto argument = statement.code.arguments.begin();
        for (const char letter : statement.code.text) {
            letter == '@' ? append(line, *argument++) : line.text.push_back(letter);
        }
        line.text += stashes ? ");" : statement.nesting > 0 ? "" : ";";
        if (statement.then_barrier) line.text += " ptx::sync_warp();";
        return line;
    }

    const Listing* listing_;
    const Buffers* buffers_;
    Design design_;
    Lifetimes variables_, shared_;
    std::vector<int> barriers_{0};  ///< how many come before each statement
    std::vector<bool> stashed_;
    std::vector<int>
        places_;  ///< of each variable: the number in its name, or its place in the stash
    std::vector<int> starts_;  ///< of each buffer
    std::vector<int> freed_;   ///< buffers
    Placed placed_;
};

}  // namespace

Placed place(const Listing& listing, const Buffers& buffers, const Design& design, int registers) {
    Placer placer(listing, buffers, design);
    placer.choose_stashed(registers);
    return placer.finish();
}

}  // namespace flowgpu::kernels::generator
