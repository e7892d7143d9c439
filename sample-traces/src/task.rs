//! What customers ask for, and the ground truth about each request.

use serde::Serialize;

use crate::Dice;
use crate::shop::{Customer, Order, Shop, Status};

const TASKS: usize = 50;
const ITEMS: [&str; 7] = ["kettle", "desk lamp", "rucksack", "teapot", "keyboard", "raincoat", "chess set"];
const COMPLAINTS: [Complaint; 3] = [
    Complaint { words: "arrived broken", reason: "damaged" },
    Complaint { words: "is not what I ordered", reason: "wrong_item" },
    Complaint { words: "came a week too late", reason: "late" },
];
const ADDRESSES: [Address; 3] = [
    Address { street: "Beispielweg 4, Bonn", country: "Germany", country_code: "DE" },
    Address { street: "12 rue Exemple, Lyon", country: "France", country_code: "FR" },
    Address { street: "Via Esempio 7, Parma", country: "Italy", country_code: "IT" },
];

#[derive(Clone, Copy)]
pub struct Complaint {
    pub words: &'static str,
    pub reason: &'static str,
}

#[derive(Clone, Copy)]
pub struct Address {
    pub street: &'static str,
    pub country: &'static str,
    pub country_code: &'static str,
}

#[derive(Clone, Copy)]
pub enum Wish {
    Refund(Complaint),
    Cancel,
    Redirect(Address),
}

impl Wish {
    pub fn tool(self) -> &'static str {
        match self {
            Self::Refund(_) => "refund_order",
            Self::Cancel => "cancel_order",
            Self::Redirect(_) => "change_address",
        }
    }
}

/// The customer's message, as a reader understands it. The model is given this and nothing else of the task.
pub struct Request {
    pub email: String,
    pub item: &'static str,
    /// Not every customer gives one, and some mistype it.
    pub order_id: Option<String>,
    pub wish: Wish,
}

impl Request {
    pub fn text(&self) -> String {
        let Self { email, item, order_id, wish } = self;
        let order = order_id.as_ref().map(|id| format!(" (order {id})")).unwrap_or_default();
        let wish = match wish {
            Wish::Refund(complaint) => format!("{}. I want my money back", complaint.words),
            Wish::Cancel => "is no longer needed. Please undo the purchase".to_owned(),
            Wish::Redirect(address) => format!("should go to {}, {} instead", address.street, address.country),
        };
        format!("My {item}{order} {wish}. My account is {email}.")
    }
}

/// One line of a file for `callgauge label`.
#[derive(Clone, Debug, Serialize)]
pub struct Label {
    pub run_id: String,
    pub task_id: String,
    pub success: bool,
    pub expected_tools: [&'static str; 1],
    pub allowed_tools: [&'static str; 3],
    pub expected_calls: [&'static str; 2],
}

pub struct Task {
    pub id: String,
    pub customer: Customer,
    pub request: Request,
    before: Vec<Order>,
    /// The orders as they stand once the wish is granted, and nothing else was done.
    after: Vec<Order>,
}

impl Task {
    pub fn all() -> Vec<Self> {
        (0..TASKS).map(Self::numbered).collect()
    }

    fn numbered(number: usize) -> Self {
        let wish = match number % 5 {
            0..3 => Wish::Refund(COMPLAINTS[number % COMPLAINTS.len()]),
            3 => Wish::Cancel,
            _ => Wish::Redirect(ADDRESSES[number % ADDRESSES.len()]),
        };
        let order = |age: usize| Order {
            order_id: format!("A-{}", 7_000 + 10 * number - age),
            item: ITEMS[(number + age) % ITEMS.len()],
            price: 1_450 + 325 * ((number + 5 * age) % 23) as u64,
            refunded: 0,
            status: if matches!(wish, Wish::Refund(_)) { Status::Delivered } else { Status::Placed },
            street: format!("{} Example Road, Leeds", number + 1),
            country: "GB".to_owned(),
        };
        let before: Vec<Order> = (0..3).map(order).collect();
        let mut after = before.clone();
        let meant = &mut after[1];
        match wish {
            Wish::Refund(_) => meant.refunded = meant.price,
            Wish::Cancel => meant.status = Status::Cancelled,
            Wish::Redirect(to) => (meant.street, meant.country) = (to.street.into(), to.country_code.into()),
        }
        let order_id = match number % 7 {
            0 => Some(meant.order_id.replace("A-7", "A-1")),
            1 | 2 => Some(meant.order_id.clone()),
            _ => None,
        };
        let email = format!("customer{number}@example.com");
        let request = Request { email: email.clone(), item: meant.item, order_id, wish };
        let customer = Customer { customer_id: format!("C-{}", 300 + number), email };
        Self { id: format!("task-{number:02}"), customer, request, before, after }
    }

    pub fn shop(&self, network: Dice) -> Shop {
        Shop::new(self.customer.clone(), self.before.clone(), network)
    }

    /// Judges a run by what it left in the shop, not by what it told the customer.
    pub fn label(&self, run_id: String, shop: &Shop) -> Label {
        let tool = self.request.wish.tool();
        Label {
            run_id,
            task_id: self.id.clone(),
            success: shop.orders == self.after,
            expected_tools: [tool],
            allowed_tools: ["find_customer", "list_orders", "get_order"],
            expected_calls: ["get_order", tool],
        }
    }
}
