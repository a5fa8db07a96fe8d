"""What each format calls a field, where they differ. `Fields` adds snake_case."""

ADDRESS = "address scriptPublicKeyAddress previousOutpointAddress"
AMOUNT = "value amount"
COIN = "utxo utxoEntry previousOutpointResolved"
COIN_BODY = "utxoEntry entry"
DAA_SCORE = "blockDaaScore"
INDEX = "index"
OUTPOINT = "previousOutpoint"
SCRIPT = "scriptPublicKey"
SCRIPT_BYTES = "script scriptPublicKey"
SIGNATURE_SCRIPT = "signatureScript finalScriptSig"
STATED_ID = "transactionId id"
STORAGE_MASS = "storageMass mass"
TRANSACTION_ID = "transactionId txid"

HEADER = ("version", "lockTime", "subnetworkId", "gas", "payload")

# Ten times what a node takes, so that an oversized transaction still gets its verdict.
MAX_ITEMS = 10_000

# Our own addition: it lists the fields beside it whose zero only stands in for an unknown.
UNKNOWN = "unknown"

# The fields under which replies, requests, blocks and listings hold what we want.
WRAPPERS = (
    "transaction",
    "transactions",
    "acceptedTransactions",
    "chainBlockAcceptedTransactions",
    "block",
    "blocks",
    "entry",
    "entries",
    "mempoolEntry",
    "mempoolEntries",
    "sending",
    "receiving",
    "utxos",
    "params",
    "result",
    "pskt",
    "pskb",
    "payload",  # the WASM SDK's PSKT.serialize()
    "txJson",
    "txJsonString",
    "tx",
    "signedTx",
    "signedTransaction",
    "unsignedTransaction",
    "data",
    "hex",
)
