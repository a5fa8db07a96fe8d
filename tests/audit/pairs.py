"""Model-written pairs of SilverScript contracts, one robbable and one mended.

`<<a|b>>` is `a` in the robbable contract and `b` in its twin. Each is meant to hold 1,000 KAS.
"""

import re

from kaspa.experimental import silverscript

from tests.audit.words import ALICE, BOB

_WORDS = {
    "ME": "this.activeInputIndex",
    "HELD": "tx.inputs[this.activeInputIndex].value",
    "PAID": "tx.outputs[this.activeInputIndex].value",
    "ID": "OpInputCovenantId(this.activeInputIndex)",
    "FEE": "1000000",
}
_PAYS = re.compile(r"PAYS\((.+?), (\w+)\)")

PAIRS = {
    "auction that refunds the new bidder": """
        pubkey bidder = b; int price = 100000000000;
        entry bid(pubkey next, int offer) {
            require(ME == 0); require(offer >= price + 100000000);
            validateOutputState(0, State{bidder: next, price: offer});
            require(tx.outputs[0].value >= offer);
            PAYS(1, <<next|bidder>>); require(tx.outputs[1].value >= HELD);
        }
        entry withdraw(sig s) { require(checkSig(s, bidder)); }""",
    "pool that ignores the new balance": """
        int tokens = 5000; pubkey trader = b; int credit = 0;
        entry buy(pubkey who, int n) {
            require(n > 0 && n < tokens);
            require(<<HELD * tokens >= HELD * (tokens - n)|PAID >= HELD + n * 20000000>>);
            require(PAID >= HELD);
            validateOutputState(ME, State{tokens: tokens - n, trader: who, credit: n});
        }
        entry sell(sig s) {
            require(checkSig(s, trader));
            require(PAID >= HELD - credit * 20000000);
            validateOutputState(ME, State{tokens: tokens + credit, trader: trader, credit: 0});
        }""",
    "constant product": """
        int tokens = 5000; pubkey trader = b; int credit = 0;
        entry buy(pubkey who, int n) {
            require(n > 0 && n < tokens); require(PAID * (tokens - n) >= HELD * tokens);
            validateOutputState(ME, State{tokens: tokens - n, trader: who, credit: n});
        }
        entry sell(sig s) {
            require(checkSig(s, trader));
            require(PAID * (tokens + <<2 * credit|credit>>) >= HELD * tokens);
            validateOutputState(ME, State{tokens: tokens + credit, trader: trader, credit: 0});
        }""",
    "negative deposit": """
        int total = 0;
        entry deposit(int n) {
            require(n <<!=|>>> 0); require(PAID == HELD + n);
            validateOutputState(ME, State{total: total + n});
        }
        entry spend(sig s) { require(checkSig(s, a)); }""",
    "batch that sums a short list": """
        entry pay(int[] shares) {
            require(tx.inputs.length == 1); require(shares.length <= 3);
            int sum = 0;
            for (i, 0, shares.length, 3) {
                PAYS(i, a); require(tx.outputs[i].value <<<=|>=>> shares[i]); sum = sum + shares[i];
            }
            require(sum >= HELD - FEE);
        }""",
    "threshold from the witness": """
        entry spend(sig x, sig y, int needed) {
            int votes = 0;
            if (checkSig(x, a)) { votes = votes + 1; }
            if (checkSig(y, b)) { votes = votes + 1; }
            require(needed <<<= 2|>= 1>>); require(votes >= needed);
        }""",
    "guardian who becomes owner at once": """
        pubkey owner = a; pubkey pending = a;
        entry propose(pubkey next<<|, sig s>>) {
            <<|require(checkSig(s, b));>>
            validateOutputState(ME, State{owner: owner, pending: next});
            require(PAID >= HELD - FEE);
        }
        entry accept(sig s) {
            require(checkSig(s, pending)); require(this.ageDaa >= 864000);
            validateOutputState(ME, State{owner: pending, pending: pending});
            require(PAID >= HELD - FEE);
        }
        entry spend(sig s) { require(checkSig(s, owner)); }""",
    "sibling read without its covenant": """
        int approved = 0;
        entry release(int other) {
            require(other != ME);
            <<|require(OpInputCovenantId(other) == ID);>>
            State s = readInputState(other); require(s.approved == 1);
        }
        entry approve(sig s) {
            require(checkSig(s, a)); require(OpAuthOutputCount(ME) == 0);
        }""",
    "covenant id that leaks": """
        entry top() {
            require(OpCovInputCount(ID) == 1); require(OpAuthOutputCount(ME) <<>=|==>> 1);
            int next = OpAuthOutputIdx(ME, 0);
            require(tx.outputs[next].scriptPubKey == this.activeScriptPubKey);
            require(tx.outputs[next].value >= HELD);
        }
        entry lead(sig s) { require(checkSig(s, a)); }
        entry follow() { require(OpCovInputIdx(ID, 0) != ME); }""",
    "merge that counts two of three": """
        entry merge() {
            require(OpCovInputIdx(ID, 0) == ME); require(OpCovInputCount(ID) <<>=|==>> 2);
            require(OpCovOutputCount(ID) == 1); int next = OpCovOutputIdx(ID, 0);
            require(tx.outputs[next].scriptPubKey == this.activeScriptPubKey);
            require(tx.outputs[next].value >= HELD + tx.inputs[OpCovInputIdx(ID, 1)].value - FEE);
        }
        entry follow() { require(OpCovInputIdx(ID, 0) != ME); }""",
    "flags that a stranger may set": """
        byte[1] flags = byte[1](0x01);
        entry mark(byte[1] more) {
            require((more & byte[1](<<0x80|0x82>>)) == byte[1](0x00)); require(PAID >= HELD);
            validateOutputState(ME, State{flags: flags | more});
        }
        entry take(sig s) { require((flags & byte[1](0x02)) == byte[1](0x02) || checkSig(s, a));
            }""",
    "commitment that anyone may replace": """
        byte[32] commit = byte[32](b);
        entry renew(byte[32] next, sig s) {
            require(checkSig(s, a)<< == (HELD < 0)|>>);
            validateOutputState(ME, State{commit: next}); require(PAID >= HELD - FEE);
        }
        entry open(pubkey who, sig s) {
            require(sha256(byte[](who)) == commit); require(checkSig(s, who));
        }""",
    "price that falls below nothing": """
        entry buy(int now) {
            require(tx.daa >= now); <<|require(now <= 2000000);>>
            PAYS(ME, a); require(PAID >= 300000000000 - now * 100000);
        }""",
    "loan repaid with its own collateral": """
        pubkey borrower = b; int debt = 0;
        entry borrow(pubkey who, int n) {
            require(debt == 0 && n > 0 && n <= 10000000000); require(PAID >= HELD + n);
            validateOutputState(ME, State{borrower: who, debt: n});
        }
        entry repay(sig s, int n) {
            require(checkSig(s, borrower)); require(debt > 0 && n > 0 && n <= <<2 * debt|debt>>);
            require(PAID >= HELD - n); validateOutputState(ME, State{borrower: borrower, debt: 0});
        }""",
    "split whose halves may be one output": """
        entry split(int other) {
            require(tx.inputs.length == 1); <<|require(other != 0);>>
            require(tx.outputs[0].scriptPubKey == this.activeScriptPubKey);
            require(tx.outputs[other].scriptPubKey == this.activeScriptPubKey);
            require(tx.outputs[0].value + tx.outputs[other].value >= HELD - FEE);
        }""",
    "key from a list that the spender gives": """
        entry spend(pubkey[] keys, int i, sig s) {
            require(keys.length <<>=|==>> 2); require(keys[0] == a); require(keys[1] == b);
            require(checkSig(s, keys[i]));
        }""",
    "payee cut from a longer item": """
        entry send(byte[] memo) {
            require(byte[32](memo.slice(0, 32)) == byte[32](a)); require(memo.length <= 64);
            pubkey to = pubkey(memo.slice(<<memo.length - 32, memo.length|0, 32>>));
            PAYS(ME, to); require(PAID >= HELD - FEE);
        }""",
    "lottery on a nonce": """
        entry win(byte[8] nonce, sig s) {
            byte[32] roll = blake2b(byte[](nonce) + byte[](a));
            require(byte[1](roll.slice(0, 1)) == byte[1](0x07)); <<|require(checkSig(s, b));>>
        }""",
    "interest on a stranger's own input": """
        entry claim(int which) {
            <<|require(which == ME);>>
            PAYS(ME, a); require(PAID >= tx.inputs[which].value - FEE);
        }""",
    "percentage from the state": """
        int cut = 0;
        entry tune(int next) {
            require(next >= 0 && next <= <<10000|0>>); require(PAID >= HELD);
            validateOutputState(ME, State{cut: next});
        }
        entry pay() { PAYS(ME, a); require(PAID >= HELD - HELD * cut / 10000 - FEE); }""",
    "shares minted at the old price": """
        int shares = 1000; pubkey holder = b; int own = 0;
        entry join(pubkey who, int n) {
            require(n >= 100000000); require(PAID == HELD + n);
            int minted = <<(n * shares + HELD - 1) / HELD|n * shares / HELD>>;
            validateOutputState(ME, State{shares: shares + minted, holder: who, own: minted});
        }
        entry leave(sig s) {
            require(checkSig(s, holder)); require(PAID >= HELD - HELD * own / shares);
            validateOutputState(ME, State{shares: shares - own, holder: holder, own: 0});
        }""",
    "vault that is open to all once announced": """
        int phase = 0;
        entry announce(sig s) {
            require(checkSig(s, a)); validateOutputState(ME, State{phase: 1});
            require(PAID >= HELD - FEE);
        }
        entry finish(sig s) { require(phase == 1);
            require(this.ageDaa >= 600); <<|require(checkSig(s, a));>> }""",
    "listing at the owner's price": """
        int price = 0;
        entry list(sig s, int asked) {
            require(checkSig(s, a)); require(asked > 0);
            validateOutputState(ME, State{price: asked}); require(PAID >= HELD - FEE);
        }
        entry buy() { require(price > 0); PAYS(ME, a); require(PAID <<<=|>=>> price); }""",
    "ledger of three balances": """
        int[3] balances = int[3]{0, 0, 0}; pubkey last = b;
        entry put(pubkey who, int n) {
            require(n > 0); require(PAID >= HELD + n);
            validateOutputState(ME, State{balances: int[3]{n, <<n|0>>, 0}, last: who});
        }
        entry get(sig s) {
            require(checkSig(s, last));
            require(PAID >= HELD - balances[0] - balances[1] - balances[2]);
            validateOutputState(ME, State{balances: int[3]{0, 0, 0}, last: last});
        }""",
    "buyout that forgets the old holder": """
        pubkey holder = b;
        entry buy(pubkey next) {
            require(ME == 0); require(tx.outputs[0].value >= HELD);
            validateOutputState(0, State{holder: next});
            require(tx.outputs[1].value >= HELD); <<|PAYS(1, holder);>>
        }
        entry withdraw(sig s) { require(checkSig(s, holder)); }""",
    "successor of the wrong output": """
        pubkey owner = a;
        entry renew(int at) {
            require(ME == 0); validateOutputState(at, State{owner: owner});
            require(tx.outputs[<<0|at>>].value >= HELD - FEE);
        }
        entry spend(sig s) { require(checkSig(s, owner)); }""",
    "subscription with no pause": """
        int last = 1000000;
        entry collect(int now) {
            require(tx.inputs.length == 1); require(tx.daa >= now); require(now >= last + 1000);
            validateOutputState(0, State{last: now}); PAYS(1, a);
            int due = (now - last) * 1000;
            require(tx.outputs[1].value >= <<1000000|due>>);
            require(tx.outputs[0].value >= HELD - due - FEE);
        }""",
    "remainder that is left to the sender": """
        entry share() {
            require(tx.inputs.length == 1); int each = (HELD - FEE) / <<300000000000|2>>;
            PAYS(0, a); PAYS(1, b);
            require(tx.outputs[0].value >= each); require(tx.outputs[1].value >= each);
        }""",
    "merkle proof of no depth": """
        entry claim(pubkey who, byte[32][] proof, byte[32] start, sig s) {
            byte[32] node = <<start|blake2b(byte[](who))>>;
            for (i, 0, proof.length, 4) { node = blake2b(byte[](node) + byte[](proof[i])); }
            require(node == byte[32](b)); require(checkSig(s, who));
        }""",
    "receipt in the payload": """
        entry pay() {
            byte[] tag = OpTxPayloadSubstr(<<0, 32|ME * 40, ME * 40 + 32>>);
            require(tag == byte[](OpOutpointTxId(ME))); int at = <<0|ME>>;
            PAYS(at, a); require(tx.outputs[at].value >= HELD - FEE);
        }""",
    "any input of the owner's size": """
        entry spend(int i) {
            byte[] lock = tx.inputs[i].scriptPubKey;
            require(<<lock.length == 36|lock == byte[](new ScriptPubKeyP2PK(a))>>);
        }""",
    "token forged beside the real one": """
        pubkey owner = a; int rank = 1;
        entry pass(sig s, pubkey to) {
            require(checkSig(s, owner)); validateOutputState(ME, State{owner: to, rank: rank});
        }
        entry outrank(int i) {
            State other = readInputState(i); require(other.rank > rank);
            <<|require(OpInputCovenantId(i) == ID); require(OpCovInputCount(ID) == 2);>>
        }""",
    "king of the hill": """
        pubkey king = b;
        entry seize(pubkey next) {
            require(PAID >= HELD + <<100000000|0>>);
            validateOutputState(ME, State{king: <<next|king>>});
        }
        entry win(sig s) { require(this.ageDaa >= 864000); require(checkSig(s, king)); }""",
    "counter that runs out in two steps": """
        int left = 2;
        entry tick() { require(PAID >= HELD); validateOutputState(ME, State{left: left - 1}); }
        entry finish() { require(left <= 0); <<|PAYS(ME, a);>> require(PAID >= HELD - FEE); }""",
    "vesting by a product": """
        int start = 1000000; int claimed = 0;
        entry vest(int now) {
            require(tx.inputs.length == 1); require(tx.daa >= now); require(now <= start + 1000000);
            int due = (HELD + claimed) / 1000000 * (now - start) - claimed; require(due > 0);
            PAYS(1, a); require(tx.outputs[1].value >= due<< / 2|>>);
            validateOutputState(0, State{start: start, claimed: claimed + due});
            require(tx.outputs[0].value >= HELD - due - FEE);
        }""",
    "payout that opens after twelve instalments": """
        int paid = 0;
        entry instalment(sig s) {
            require(checkSig(s, a)); require(PAID >= HELD - FEE);
            validateOutputState(ME, State{paid: paid + 1});
        }
        entry finish() { require(paid >= 12); PAYS(ME, b); <<|require(PAID >= HELD - FEE);>> }""",
    "age read from a stranger's input": """
        entry sweep(int i, sig s) {
            <<|require(i == ME);>> require(tx.daa >= 0);
            require(OpTxInputDaaScore(i) < 500000 || checkSig(s, a));
        }""",
}


def source_of(name, robbable):
    body = re.sub(r"<<(.*?)\|(.*?)>>(?!>)", r"\1" if robbable else r"\2", PAIRS[name])
    pays = r"require(tx.outputs[\1].scriptPubKey == byte[](new ScriptPubKeyP2PK(\2)))"
    body = re.sub(r"\w+", lambda word: _WORDS.get(word[0], word[0]), _PAYS.sub(pays, body))
    return f"contract Pair(pubkey a, pubkey b) {{ {body} }}"


def script_of(name, robbable):
    return silverscript.compile(source_of(name, robbable), [ALICE.public, BOB.public]).bytecode
