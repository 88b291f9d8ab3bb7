"""A small, model-labelled set: one user's archive, and questions that are for it, for the web or for Help.

The web questions share words with the archive and with Help on purpose.
"""

ARCHIVE = {
    "lease.md": """# Tenancy agreement, 14 Alder Row
## Rent
The monthly rent is 1,250 pounds, due on the first working day. It is reviewed each April in line with inflation.
## Deposit
A deposit of five weeks' rent is held in a protection scheme and returned within ten days of the end of the tenancy.
## Ending the tenancy
Either side may end the tenancy in writing. The notice period is three months.
## Pets and repairs
One cat is allowed, but no dogs. The landlord repairs the boiler, roof and windows; the tenant keeps the garden.""",
    "Lisbon trip.txt": """Flight TP1363 leaves Heathrow on 12 May at 07:25 and lands in Lisbon at 10:05.

The hotel is in Alfama, booking reference QX7741. Check-in is from 15:00 and breakfast is included.

Day trip to Sintra on Wednesday, by train from Rossio. Check the weather first. Portugal uses the euro, and the
best time for the castle is early. We change planes in France on the way back, if the direct flight is full.""",
    "project-heron.md": """# Project Heron: status
## Schedule
The launch has moved to 9 September because the payment provider's audit is late. The beta closes in July.
## Budget
The budget is 480,000 euros, of which 61% is spent. Cloud hosting is the largest cost, and capital spending is frozen.
## Technology
The service is written in Python and stores orders in PostgreSQL. The latest release runs in Docker, in two regions.
## Risks
One engineer knows the billing code. A change in interest rates or energy prices would not affect the plan.""",
    "handbook.md": """# Staff handbook
## Holidays
Employees get 28 days of annual leave plus public holidays. Five unused days carry over to the next year.
## Expenses
Claim travel expenses within 30 days. Meals are reimbursed up to 35 pounds a day, and mileage at 45 pence a mile.
## Remote work
Staff may work from home three days a week, and from another country for twenty days a year.
## Security
Passwords have at least fourteen characters. Report a lost laptop or phone to the help desk at once.
## Parental leave
New parents receive twenty weeks on full pay.""",
    "invoices.csv": """Invoice,Supplier,Item,Amount,Due
1041,Northfield Timber,Oak boards,2340.00,2026-03-14
1042,Bright Electrical,Solar inverter,1180.50,2026-03-28
1043,Harbour Print,World map posters,96.00,2026-04-02""",
    "boiler manual.txt": """Set the water pressure between 1 and 1.5 bar when the system is cold.

Fault code E119 means low pressure. Open the filling loop until the needle is in the green, then press reset.

Have the boiler serviced once a year. The warranty lasts seven years from installation.""",
    "sourdough.md": """# Sourdough
Mix 500 g flour, 350 g water, 100 g starter and 10 g salt. Fold four times, then prove overnight in the fridge.
Bake at 240 degrees for 20 minutes with the lid on and 25 with it off. It is good with a boiled egg.""",
    "clinic letter.txt": """Your blood test shows low vitamin D and normal cholesterol. Take 1,000 units daily until
spring. Your next appointment is on 3 November at 14:20. Call us if the headaches or other symptoms return.""",
    "Kfz-Versicherung.txt": """Der Jahresbeitrag für die Kfz-Versicherung beträgt 612 Euro. Die Selbstbeteiligung liegt
bei 300 Euro. Der Vertrag kann bis zum 30. November gekündigt werden und gilt in ganz Deutschland.""",
}

FOR_THE_ARCHIVE = """What is the notice period of my lease?
How much is the monthly rent?
When do I get my deposit back?
Are dogs allowed under my tenancy agreement?
Who repairs the boiler?
When does my flight to Lisbon leave?
What is the hotel booking reference?
Which day are we going to Sintra?
When does Project Heron launch?
Why was the Heron launch delayed?
How much of the Heron budget is spent?
What are the risks of Project Heron?
Which database does Heron use?
How many days of annual leave do I get?
Can I carry over unused holiday?
What does the handbook say about expenses?
What is our mileage rate?
How many days can I work from home?
How long is parental leave?
How much do we owe Northfield Timber?
When is invoice 1042 due?
What does E119 mean?
What should the boiler pressure be?
How long is the boiler warranty?
How much salt goes in my sourdough?
What did my blood test show?
When is my next appointment?
Wie hoch ist die Selbstbeteiligung meiner Kfz-Versicherung?
Summarise my lease
What is the deadline for claiming expenses?""".splitlines()

FOR_THE_WEB = """What is the capital of France?
What is the weather in Lisbon today?
What is the population of Portugal?
What is the latest Python release?
What is Python?
How do I install PostgreSQL on Ubuntu?
What is the current inflation rate in the UK?
Will interest rates fall this year?
Why are energy prices so high?
What is the average rent in Manchester?
How long was the Jurassic period?
How long do cats live?
What do herons eat?
When is the next SpaceX launch?
What was in the autumn budget?
What is the euro to dollar exchange rate?
Which public holidays does Japan have?
Is remote work good for productivity?
What is the best laptop for students?
How do I reset my router password?
How do I boil an egg?
What are the symptoms of high blood pressure?
What foods lower cholesterol?
At what temperature does water boil on Everest?
Who won the World Cup?
How do solar panels work?
How tall do oak trees grow?
When did the harbour bridge open?
What is the news on topic 7?
Are there train strikes in May?
What time is it in New York?
Best time to visit Iceland
How do I learn to code?
What is cloud computing?
Wie viele Einwohner hat Deutschland?
How do I get a green card?
How do I change my Gmail password?
How do I delete my Facebook account?
How can I export contacts from an iPhone?
How do I back up my phone?
How to search for a job
How do I set up a budget?
How do I make a table in Word?
What is a ledger in accounting?
What is a proxy server?
How do I read faster?
How do I sign a PDF?
Can I use my phone abroad?
How do I check my credit score?
hello""".splitlines()

FOR_HELP = """How do I use SearXNG?
How do I turn on web search?
How can I add a Brave key?
How do I create an API token?
How do I set up single sign-on?
How do I share a namespace with a group?
How do I delete a document?
Which file formats can Lense read?
What does web.read_chars do?
How do I verify the ledger?
Can I block a domain?
How does Lense check citations?
How do I add a search provider?
How do I use a proxy with Lense?""".splitlines()
